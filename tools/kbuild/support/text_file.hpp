#pragma once

#include "support/error.hpp"

namespace kbuild::tool {

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

inline std::string_view without_mark(std::string_view text) {
  return text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

/// Whether text is UTF-16 or UTF-32, which neither compiler reads.
bool has_wide_encoding(std::string_view text);

/// Without a byte order mark, and with a newline in each line break, whichever editor has saved it.
Expected<std::string> read_text(const std::string& path);

}  // namespace kbuild::tool
