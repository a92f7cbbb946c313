#include "artifacts/names.hpp"

#include "artifacts/text.hpp"

namespace kbuild::artifacts {

std::string sanitize(std::string_view text) {
  std::string out(text);
  std::size_t size = 0;
  bool in_sequence = false;
  for (const char c : text) {
    const bool continues_utf8 = in_sequence && (c & 0xc0) == 0x80;
    if (!continues_utf8) out[size++] = is_word_char(c) ? c : '_';
    in_sequence = continues_utf8 || (c & 0xc0) == 0xc0;
  }
  out.resize(size);
  return out;
}

std::optional<std::string> artifact_path(std::string_view kernel) {
  const std::string_view package = package_of(kernel);
  if (package.empty() || package.size() == kernel.size()) return std::nullopt;
  const std::string_view rest = kernel.substr(package.size() + 2);
  if (rest.find("::") == std::string_view::npos) return std::nullopt;
  return cat(sanitize(package), '/', sanitize(rest), artifact_extension);
}

std::string_view package_of(std::string_view kernel) { return kernel.substr(0, kernel.find("::")); }

std::string unit_file_name(const Hash& unit) { return cat(unit.hex(), unit_extension); }

}  // namespace kbuild::artifacts
