#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "source/slice/words.hpp"
#include "support/error.hpp"

namespace kbuild::tool::slice {

/// A position in a list of tokens.
using Index = std::uint32_t;

struct Token {
  std::uint32_t offset;
  Word word;
  /// For an opening bracket, the index of the closing one; otherwise the token's length.
  std::uint32_t extent;

  bool opens() const { return word == '(' || word == '[' || word == '{'; }
  bool closes() const { return word == ')' || word == ']' || word == '}'; }
  std::uint32_t end() const { return offset + (opens() ? 1 : extent); }
};

/// `# 12 "file" 3`: where the text after it comes from.
struct Marker {
  Index next;            ///< the token after it
  std::uint32_t offset;  ///< of the line after it
  std::uint32_t line;
  std::string_view file;  ///< with the preprocessor's escapes
  bool is_system;
  /// The path at which the preprocessor found that header, which no `#line` changes. It is empty in
  /// the source itself.
  std::string_view found_at;
};

/// Any other line that begins with `#`.
struct Pragma {
  Index next;
  std::uint32_t offset;
  std::string_view text;
};

struct Place {
  std::string path;
  unsigned line = 0;
  unsigned column = 0;
};

/// A preprocessor's output as tokens, with its brackets paired. It keeps views of the text.
class Tokens {
 public:
  static constexpr std::size_t max_bytes = std::size_t{1} << 30;

  static Expected<Tokens> of(std::string_view text);

  /// Past the end there is one token of `word::none`, however far.
  const Token& at(Index index) const { return list_[std::min(index, size())]; }
  Word operator[](Index index) const { return at(index).word; }
  Index size() const { return static_cast<Index>(list_.size() - 1); }
  /// The index after a token, or after its closing bracket if it has one.
  Index after(Index index) const { return at(index).opens() ? at(index).extent + 1 : index + 1; }
  std::string_view spelling(Index index) const {
    return text.substr(at(index).offset, at(index).end() - at(index).offset);
  }
  bool mentions(Index begin, Index end, Word wanted) const {
    while (begin < end && (*this)[begin] != wanted) ++begin;
    return begin < end;
  }

  const Marker& marker_at(std::uint32_t offset) const;
  Place place_of(std::uint32_t offset) const;

  std::string_view text;
  Dictionary dictionary;
  std::vector<Marker> markers;  ///< the first is at offset 0
  std::vector<Pragma> pragmas;

 private:
  friend class Lexer;
  static constexpr std::size_t stretch_bytes = 1024;

  std::size_t lines_before(std::size_t offset) const;

  std::vector<Token> list_;
  /// How many line breaks come before each stretch of `stretch_bytes`.
  std::vector<std::uint32_t> lines_before_;
};

/// A marker's file without its escapes.
std::string unescaped(std::string_view file);

}  // namespace kbuild::tool::slice
