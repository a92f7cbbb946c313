#pragma once

#include "backend/compiler.hpp"
#include "backend/context.hpp"

namespace kbuild::tool {

/// The back end that gives a source nvcc's meaning, with nvcc's own programs.
std::unique_ptr<Compiler> make_nvcc(const Context& context);

}  // namespace kbuild::tool
