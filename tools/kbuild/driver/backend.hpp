#pragma once

#include "compile/compiler.hpp"
#include "compile/context.hpp"
#include "support/console.hpp"

namespace kbuild::tool {

/// The only place that knows which back ends there are.
std::unique_ptr<Compiler> choose_backend(const Context& context, Console& console);

}  // namespace kbuild::tool
