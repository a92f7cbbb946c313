#pragma once

#include "launcher/preprocess.hpp"

namespace kbuild::tool::launcher {

/// Runs nvcc's own commands as they are, each as a cached step. So its messages and its status are
/// nvcc's, whatever has gone wrong.
Expected<Product> build_in_whole_steps(Work& work, Texts texts);

}  // namespace kbuild::tool::launcher
