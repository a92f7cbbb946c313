#pragma once

#include <string>
#include <vector>

#include "backend/assemble/assemble.hpp"
#include "backend/ptx/split.hpp"

namespace kbuild::tool {

/// Shares kernels out among runs of ptxas, and gives the positions of each run's. `bytes` is the
/// size of a kernel's PTX, with all that it uses.
struct SizedKernel {
  const ptx::Symbol* symbol;
  std::size_t bytes;
};
std::vector<std::vector<std::size_t>> plan_ptxas_runs(llvm::ArrayRef<SizedKernel> kernels);

/// Assembles the units of one source for one architecture, and gives them in the same order.
/// ptxas takes longer to start than to assemble a small kernel, so those share a run.
Expected<std::vector<Assembly>> assemble_units(const Context& context, const ptx::Module& module,
                                               const std::vector<const ptx::Unit::Part*>& units,
                                               artifacts::Arch arch, const std::string& subject);

}  // namespace kbuild::tool
