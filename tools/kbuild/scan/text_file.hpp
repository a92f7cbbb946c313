#pragma once

#include "support/error.hpp"

namespace kbuild::tool {

/// Without a byte order mark, and with a newline in each line break, whichever editor has saved it.
Expected<std::string> read_text(const std::string& path);

}  // namespace kbuild::tool
