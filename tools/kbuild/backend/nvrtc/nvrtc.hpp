#pragma once

#include "backend/compiler.hpp"
#include "backend/context.hpp"

namespace kbuild::tool {

/// The back end that needs no host compiler. Its dialect is not quite nvcc's.
std::unique_ptr<Compiler> make_nvrtc(const Context& context);

}  // namespace kbuild::tool
