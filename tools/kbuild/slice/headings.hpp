#pragma once

#include "scan/headings.hpp"
#include "slice/outline.hpp"

namespace kbuild::tool::slice {

/// Those of every kernel that the text declares.
Headings headings_in(const Outline& outline);

}  // namespace kbuild::tool::slice
