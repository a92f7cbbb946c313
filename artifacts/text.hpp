#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kbuild::artifacts {

// Out of line: inlined into every message, they were a good part of the loader's size.
void append(std::string& out, std::string_view text);
void append(std::string& out, char letter);
void append_number(std::string& out, std::int64_t number);
void append_number(std::string& out, std::uint64_t number);

template <std::integral T>
void append(std::string& out, T number) {
  append_number(
      out,
      static_cast<std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>(number));
}

template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

template <class Range, class Print>
std::string join(const Range& items, std::string_view separator, Print print) {
  std::string out;
  std::string_view lead;
  for (const auto& item : items) {
    out += lead;
    append(out, print(item));
    lead = separator;
  }
  return out;
}

template <class Range>
std::string join(const Range& items, std::string_view separator) {
  return join(
      items, separator, [](const auto& item) -> const auto& { return item; });
}

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_word_char(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/// The non-empty pieces between any of the `separators`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// "1 kernel", "2 kernels".
std::string counted(std::uint64_t count, std::string_view noun);

/// "512 B", "1.5 MiB".
std::string byte_size(std::uint64_t bytes);

/// Each line with two spaces before it and a newline after it.
std::string indented(std::string_view lines);

bool is_misspelling(std::string_view wanted, std::string_view candidate);

/// Up to three candidates that `wanted` could be a misspelling of, nearest first.
std::vector<std::string> nearest(std::string_view wanted, std::vector<std::string> candidates);

}  // namespace kbuild::artifacts
