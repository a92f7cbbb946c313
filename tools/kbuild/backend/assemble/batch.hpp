#pragma once

#include <string>
#include <vector>

#include "backend/assemble/assemble.hpp"
#include "backend/ptx/split.hpp"

namespace kbuild::tool {

/// Assembles the units of one source for one architecture, and gives them in the same order.
/// ptxas takes longer to start than to assemble a small kernel, so those share a run.
Expected<std::vector<Assembly>> assemble_units(const Context& context, const ptx::Module& module,
                                               const std::vector<const ptx::Unit::Part*>& units,
                                               artifacts::Arch arch, const std::string& subject);

}  // namespace kbuild::tool
