#pragma once

#include <llvm/ADT/STLExtras.h>

#include <optional>
#include <string>

#include "scan/includes.hpp"

namespace kbuild::tool {

/// Says why a source might mean something else under NVRTC and still compile. Whatever NVRTC simply
/// refuses need not be found here. `command_line` holds the macros given as flags, and
/// `nvcc_defines` is asked only about a macro whose name tells nothing.
Expected<std::optional<std::string>> find_doubt(
    const IncludeGraph& graph, const FileFacts& command_line,
    llvm::function_ref<Expected<bool>(const std::string&)> nvcc_defines);

/// `-DX=Y` as `#define X Y`, and `-UX` as `#undef X`.
std::string as_directives(const std::vector<std::string>& macros);

}  // namespace kbuild::tool
