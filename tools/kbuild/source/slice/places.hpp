#pragma once

#include "source/slice/reach.hpp"

namespace kbuild::tool::slice {

/// Whether a slice may ask on which line it stands, as `std::source_location` does. Only such a
/// slice needs its source's line numbers, and is compiled again when it moves.
bool asks_for_its_place(const Outline& outline, const Reach& reach);

}  // namespace kbuild::tool::slice
