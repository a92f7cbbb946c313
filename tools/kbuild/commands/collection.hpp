#pragma once

#include <llvm/ADT/STLExtras.h>

#include <string>
#include <vector>

#include "artifacts/container.hpp"
#include "support/error.hpp"
#include "support/names.hpp"

namespace kbuild::tool {

/// Visits, verified and with their units, the artifacts at `path`: one artifact, a package's
/// folder, an output folder or a pack. It goes on past damaged files and failed sources, and
/// reports them all. With `only`, it looks at no file in a package but those.
llvm::Error for_each_artifact(
    const std::string& path,
    llvm::function_ref<void(const std::string& file, artifacts::Container& artifact)> visit,
    const NameSet* only = nullptr);

/// What a program launches by one name: a kernel, or a family.
struct Launchable {
  bool is_family() const { return kernels.front().variant.has_value(); }
  std::vector<std::string> select_axes() const;

  std::string name;
  std::vector<artifacts::KernelInfo> kernels;  ///< a family's are in the order of the source
};

Expected<std::vector<Launchable>> launchables_in(const std::string& path,
                                                 const NameSet* only = nullptr);

}  // namespace kbuild::tool
