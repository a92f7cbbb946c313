#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/text_file.hpp"

namespace kbuild::tool {

/// A line as the preprocessor sees it, with splices joined and comments gone.
struct TokenLine {
  std::vector<std::string> tokens;  ///< a header's name is one token, with its quotes or brackets
  std::size_t begin = 0;            ///< the offset of its first token, in the text
  std::size_t end = 0;              ///< and of the next line

  bool is_directive() const { return tokens[0] == "#"; }
  std::string_view directive() const {
    return is_directive() && tokens.size() > 1 ? tokens[1] : std::string_view();
  }
};

/// The lines that have tokens.
std::vector<TokenLine> tokenize(std::string_view text);
/// The same, but quicker: all the lines between two directives are one, with only its first token.
std::vector<TokenLine> tokenize_directives(std::string_view text);

bool is_identifier(std::string_view token);

}  // namespace kbuild::tool
