#pragma once

// Rewrites that keep the code's meaning, and make its text depend on nothing else.

#include <llvm/ADT/STLExtras.h>

#include <string>
#include <string_view>

#include "backend/ptx/module.hpp"

namespace kbuild::tool::ptx {

/// Compilers put an id of the file into the names of static entities and anonymous namespaces. It
/// varies with the file's first symbol, with a precompiled header, and in older toolkits by run.
std::string without_file_ids(std::string_view text);

/// Gives the kernels and variables that are local to a module a prefix of its own, as the linker
/// would otherwise mix up those of two sources.
std::string with_unique_locals(std::string_view text, const Module& module, std::string_view id);

/// Labels and literals are numbered through the whole source; this numbers them within a unit, so
/// that an edit to one kernel leaves the others' text as it was. `module` is the whole.
std::string renumbered(std::string_view text, const Module& module);

/// Rewrites the paths of `.file` directives.
std::string with_paths(std::string_view text,
                       llvm::function_ref<std::string(std::string_view)> real);

}  // namespace kbuild::tool::ptx
