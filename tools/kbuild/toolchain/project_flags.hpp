#pragma once

// Flags that a project gives all its code, and what they mean for kernels.

#include "toolchain/nvcc_arguments.hpp"

namespace kbuild::tool {

/// Leaves out the flags about outputs and the host's warnings. Those of the host compiler's that
/// change what a source means are passed on to it.
std::vector<std::string> flags_for_kernels(const std::vector<std::string>& projects);

/// The images that nvcc makes for these `-arch`, `-code` and `-gencode` flags, as `--arch` takes
/// them.
Expected<std::vector<std::string>> archs_of(const std::vector<NvccArgument>& flags);

}  // namespace kbuild::tool
