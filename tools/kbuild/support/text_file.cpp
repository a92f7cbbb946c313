#include "support/text_file.hpp"

#include <algorithm>

#include "support/files.hpp"

namespace kbuild::tool {

bool has_wide_encoding(std::string_view text) {
  const std::string_view start = text.substr(0, 64);
  return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") ||
         static_cast<std::size_t>(std::count(start.begin(), start.end(), '\0')) > start.size() / 4;
}

Expected<std::string> read_text(const std::string& path) {
  const std::string bytes = KBUILD_TRY(read_file(path));
  if (has_wide_encoding(bytes)) return failure(path, " is UTF-16 or UTF-32 text; save it as UTF-8");
  std::string text(without_mark(bytes));
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace kbuild::tool
