#pragma once

#include <string>
#include <vector>

namespace kbuild::tool {

/// Takes flags that a project gives all its code, and gives what they mean for kernels. Those about
/// architectures, outputs and the host's warnings go. Those of the host compiler's that change what
/// a source means are passed on to it.
std::vector<std::string> flags_for_kernels(const std::vector<std::string>& projects);

}  // namespace kbuild::tool
