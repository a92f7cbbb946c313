#pragma once

#include <string>
#include <vector>

#include "support/error.hpp"

namespace kbuild::tool::launcher {

/// What the host compiler's flags mean for a cache.
struct HostFlags {
  /// Takes in one command's flags. The error names one that kbuild does not know, or that reads or
  /// writes files of its own.
  llvm::Error add(const std::vector<std::string>& flags);

  /// Of headers, and those that a prefix map renames.
  std::vector<std::string> folders;
  std::vector<std::string> pre_includes;
  std::vector<std::string> macros;  ///< as `-DX=Y`
  /// The object has its sources' paths and lines, as with `-g`.
  bool records_places = false;
  bool asks_for_processor = false;  ///< `-march=native`
};

}  // namespace kbuild::tool::launcher
