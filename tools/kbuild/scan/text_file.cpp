#include "scan/text_file.hpp"

#include <algorithm>

#include "scan/tokens.hpp"
#include "support/files.hpp"

namespace kbuild::tool {

Expected<std::string> read_text(const std::string& path) {
  const std::string bytes = KBUILD_TRY(read_file(path));
  if (has_wide_encoding(bytes)) return failure(path, " is UTF-16 or UTF-32 text; save it as UTF-8");
  std::string text(without_mark(bytes));
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace kbuild::tool
