#pragma once

#include "source/slice/outline.hpp"

namespace kbuild::tool::slice {

/// Fails, with the cause, where any slice of the text might lose a kernel or change its meaning.
llvm::Error refuse_doubtful_text(const Outline& outline);

}  // namespace kbuild::tool::slice
