#pragma once

#include <string>
#include <vector>

#include "backend/context.hpp"

namespace kbuild::tool {

/// For each source, the annotations that `--export` adds to it. An export goes to the sources that
/// declare a kernel of that name: themselves, else in a header, else through a macro.
Expected<std::vector<std::string>> place_exports(const Context& context);

}  // namespace kbuild::tool
