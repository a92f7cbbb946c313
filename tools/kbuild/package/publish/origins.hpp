#pragma once

#include <map>
#include <string>

#include "support/error.hpp"

namespace kbuild::tool {

/// Which source each module in a package's folder came from. An artifact does not say, so that it
/// is the same from any checkout. The paths are stored from the folder, so that a project can move.
struct Origins {
  static Origins read(const std::string& folder);
  llvm::Error write(const std::string& folder, const std::string& temporary) const;

  /// A source's path as `by_module` has it: only its last part may be a link.
  static std::string plain(const std::string& path);

  std::map<std::string, std::string> by_module;
};

}  // namespace kbuild::tool
