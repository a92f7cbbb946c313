#pragma once

#include <string>
#include <vector>

#include "support/error.hpp"

namespace kbuild::tool {

/// Builds the artifact's kernel into a temporary folder and runs it, again whenever a file that the
/// build read has changed. Each run is a process of its own, as a kernel that faults ruins one, and
/// one that hangs can only be killed. Without `build_arguments` it takes those of the artifact's
/// last build. It returns only where it cannot go on.
llvm::Error watch(const std::string& artifact, const std::vector<std::string>& run_arguments,
                  const std::vector<std::string>& build_arguments);

}  // namespace kbuild::tool
