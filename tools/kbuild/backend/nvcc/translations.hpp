#pragma once

#include "backend/nvcc/shared_openings.hpp"

namespace kbuild::tool::nvcc {

/// Preprocesses, and then compiles slices or, failing that, the whole text.
std::unique_ptr<Translation> translate_in_steps(Job job, Preprocessor preprocessor,
                                                SharedOpenings& openings);

/// Runs nvcc itself, for a toolchain whose commands are not known.
std::unique_ptr<Translation> translate_plainly(Job job, Preprocessor preprocessor);

}  // namespace kbuild::tool::nvcc
