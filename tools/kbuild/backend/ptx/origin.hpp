#pragma once

#include "backend/ptx/module.hpp"

namespace kbuild::tool::ptx {

/// Whether the compiler made a symbol up, or took it from one of the toolkit's libraries. Its name
/// can only suggest that, so whatever `is_users` claims is the user's. That may be null.
bool belongs_to_toolkit(const Symbol& symbol, IsUsers is_users);

}  // namespace kbuild::tool::ptx
