#pragma once

#include <llvm/ADT/StringExtras.h>

#include <string>
#include <string_view>

#include "support/error.hpp"

namespace kbuild::tool {

/// With `to` in place of every `from`.
inline std::string replaced(llvm::StringRef text, llvm::StringRef from, std::string_view to) {
  return join(llvm::split(text, from), to, [](std::string_view part) { return part; });
}

}  // namespace kbuild::tool
