#pragma once

#include "source/scan/headings.hpp"
#include "source/slice/outline.hpp"

namespace kbuild::tool::slice {

/// Those of every kernel that the text declares.
Headings headings_in(const Outline& outline);

}  // namespace kbuild::tool::slice
