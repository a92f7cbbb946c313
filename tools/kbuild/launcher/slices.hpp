#pragma once

#include "launcher/preprocess.hpp"

namespace kbuild::tool::launcher {

/// Follows the recipe with slices in place of cicc, and with modules for ptxas and fatbinary. The
/// error says why the source needs whole steps.
Expected<Product> build_in_slices(Work& work, const Texts& texts);

}  // namespace kbuild::tool::launcher
