#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "source/slice/lexer.hpp"

namespace kbuild::tool::slice {

enum class PragmaScope : std::uint8_t {
  lasting,  ///< it holds for the rest of the text, even if it stands in code that is dropped
  next,     ///< it belongs to the next declaration or statement, if to anything
  unknown,  ///< it stays as a lasting one does, and so does a declaration after it
};

/// `text` is the whole line.
PragmaScope scope_of_pragma(std::string_view text);

/// False for those that are only about messages, whose words are no names.
bool may_name_code(std::string_view text);

/// Adds a lasting pragma to those that have no code between them. A `pop` takes away its `push`
/// and what that covered, so that headers which a slice does not reach leave no trace in it.
void add_pragma(std::vector<const Pragma*>& run, const Pragma& pragma);

}  // namespace kbuild::tool::slice
