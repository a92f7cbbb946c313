#pragma once

#include <array>
#include <string>
#include <string_view>

#include "artifacts/text.hpp"

namespace kbuild::tool::ptx {

inline constexpr std::size_t npos = std::string_view::npos;

inline constexpr auto name_chars = [] {
  std::array<bool, 256> table{};
  for (char c = 0; c < 127; ++c) table[c] = artifacts::is_word_char(c) || c == '$';
  return table;
}();

constexpr bool is_name_char(char c) { return name_chars[static_cast<unsigned char>(c)]; }

/// Merging puts this and a number after the name of a function or a literal that is taken.
inline constexpr std::string_view copy_mark = "$copy";

/// Calls `visit(offset, name)` for each identifier: not strings, numbers, registers or `.suffixes`.
template <class Visit>
void for_each_name(std::string_view text, Visit visit) {
  for (std::size_t at = 0; at < text.size();) {
    const char first = text[at];
    std::size_t end = at + 1;
    if (first == '"') {
      end = std::min(text.find_first_of("\"\n", end), text.size()) + 1;
    } else if (is_name_char(first) || first == '%' || first == '.') {
      while (end < text.size() && is_name_char(text[end])) ++end;
      if (is_name_char(first) && !artifacts::is_digit(first)) visit(at, text.substr(at, end - at));
    }
    at = end;
  }
}

/// Replaces each identifier for which `rename` gives any text.
template <class Rename>
std::string rename_all(std::string_view text, Rename rename) {
  std::string out;
  out.reserve(text.size());
  std::size_t copied = 0;
  for_each_name(text, [&](std::size_t at, std::string_view name) {
    const std::string renamed = rename(name);
    if (renamed.empty()) return;
    out.append(text, copied, at - copied) += renamed;
    copied = at + name.size();
  });
  return out.append(text, copied);
}

}  // namespace kbuild::tool::ptx
