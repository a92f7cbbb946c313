#include "scan/quirks.hpp"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <array>

#include "artifacts/text.hpp"
#include "scan/tokens.hpp"

namespace kbuild::tool {
namespace {

using artifacts::cat;
using llvm::StringRef;
using Quirk = std::optional<std::string>;
using Tokens = std::span<const std::string_view>;

// NVRTC ignores the attributes and pragmas that it does not know. Of those that set a layout, it
// ignores some spellings and lays out others differently.
constexpr std::array harmless_attributes{"always_inline", "deprecated", "fallthrough", "likely",
                                         "maybe_unused",  "nodiscard",  "noinline",    "noreturn",
                                         "unlikely",      "unused",     "used"};
constexpr std::array harmless_pragmas{"once", "unroll"};

Quirk in_line_ends(std::string_view text) {
  for (StringRef line : artifacts::split(text, "\n")) {
    line.consume_back("\r");
    if (line.contains('\r')) return "ends a line with CR alone, which NVRTC takes for a space";
    const std::string_view trimmed = line.rtrim(" \t");
    if (trimmed.ends_with('\\') && trimmed.size() < line.size())
      return "has spaces after a line's last backslash, so NVRTC would not join the lines";
  }
  return std::nullopt;
}

/// `list` begins with the two brackets or parentheses that open it.
Quirk in_attributes(Tokens list) {
  int depth = 0;
  for (const std::string_view token : list) {
    if (token == "(" || token == "[") ++depth;
    if (token == ")" || token == "]") --depth;
    if (depth <= 0) break;
    if (depth <= 2 && is_identifier(token) &&
        !llvm::is_contained(harmless_attributes, StringRef(token).trim('_')))
      return cat("has an attribute with ", token, ", which NVRTC may ignore");
  }
  return std::nullopt;
}

/// Takes the token after `#pragma`, or the argument of `_Pragma`.
Quirk in_pragma(std::string_view token) {
  const std::string_view word = StringRef(token).ltrim("\" ").take_while(artifacts::is_word_char);
  if (llvm::is_contained(harmless_pragmas, word) || word.starts_with("nv_")) return std::nullopt;
  return cat("has the pragma ", token, ", which NVRTC may ignore");
}

/// NVRTC ignores an `__align__` after a type, and lets one lower an alignment. Hardly any type is
/// aligned to more than 16, and shared arrays are mostly of bytes.
Quirk in_alignment(std::string_view before, StringRef argument) {
  static constexpr std::array leading{"struct", "class",      "union",       ";",
                                      "{",      "__device__", "__constant__"};
  unsigned bytes = 0;
  const bool is_large = !argument.getAsInteger(10, bytes) && bytes >= 16;
  if (before == "__shared__" || (is_large && llvm::is_contained(leading, before)))
    return std::nullopt;
  return "uses __align__ where NVRTC may read it differently";
}

Quirk in_literal(std::string_view before, StringRef literal) {
  const bool is_wide = before == "L" || before == "u" || before == "U";
  if (literal.contains("\\e") || literal.contains_insensitive("\\u") ||
      (is_wide && !llvm::isASCII(literal)))
    return "has a literal that NVRTC encodes differently";
  return std::nullopt;
}

Quirk at_token(Tokens tokens, std::size_t index) {
  const auto at = [&](std::size_t i) { return i < tokens.size() ? tokens[i] : ";"; };
  const std::string_view token = tokens[index];
  const std::string_view before = index > 0 ? tokens[index - 1] : ";";
  if (token[0] == '"' || token[0] == '\'') return in_literal(before, token);
  if (before == "[" && token == "[") return in_attributes(tokens.subspan(index - 1));
  if (before == "#" && token == "pragma") return in_pragma(at(index + 1));
  if (before == "," && token == "##")
    return "has ', ##' in a macro, where NVRTC drops the comma more often";
  if (token.starts_with("__attribute")) return in_attributes(tokens.subspan(index + 1));
  if (token == "_Pragma") return in_pragma(at(index + 2));
  if (token == "__align__" || token == "__builtin_align__")
    return in_alignment(before, at(index + 2));
  return std::nullopt;
}

}  // namespace

Quirk find_quirk(std::string_view text, Tokens tokens) {
  Quirk quirk = in_line_ends(text);
  for (std::size_t i = 0; !quirk && i < tokens.size(); ++i) quirk = at_token(tokens, i);
  return quirk;
}

}  // namespace kbuild::tool
