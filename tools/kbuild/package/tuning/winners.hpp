#pragma once

#include <vector>

#include "artifacts/container.hpp"

namespace kbuild::tool {

/// Removes the variants that were measured and never won. Every call that the family took, it still
/// takes: on each architecture, and whatever its variants require.
void keep_only_winners(std::vector<artifacts::Container>& all);

}  // namespace kbuild::tool
