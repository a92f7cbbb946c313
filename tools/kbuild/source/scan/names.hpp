#pragma once

#include <string_view>

#include "source/scan/headings.hpp"
#include "support/names.hpp"

namespace kbuild::tool {

/// What a file's tokens declare, with no macro expanded and every branch taken.
struct FileNames {
  static FileNames of(std::string_view text);

  NameSet identifiers;
  NameSet namespaces;  ///< `a::b`
  NameSet kernels;     ///< names declared `__global__`, as far as tokens tell
  NameSet plain;       ///< those of them that are surely not templates
  NameSet undefined;   ///< by `#undef`
  Headings headings;
};

}  // namespace kbuild::tool
