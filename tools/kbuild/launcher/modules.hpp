#pragma once

#include <string>
#include <vector>

#include "backend/ptx/module.hpp"
#include "support/error.hpp"

namespace kbuild::tool::launcher {

/// A source's device code, cut into modules. Each becomes a fatbin of its own, so an edit assembles
/// only the one that it reaches. Kernels that share a variable or pointers to functions stay
/// together.
struct Modules {
  /// `targets` has the source's code for each architecture, and `registered` the symbols that its
  /// stubs tell the runtime of.
  static Expected<Modules> divide(const std::vector<const ptx::Module*>& targets,
                                  const std::vector<std::string>& registered);
  /// One module with everything.
  static Modules whole(const std::vector<const ptx::Module*>& targets);

  /// By module, and then by target. The first has all managed variables, since the runtime is told
  /// of only one module for those.
  std::vector<std::vector<std::string>> ptx;
  std::vector<std::uint32_t> homes;  ///< the module of each registered symbol
};

}  // namespace kbuild::tool::launcher
