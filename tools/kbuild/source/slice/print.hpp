#pragma once

#include <string>
#include <vector>

#include "source/slice/reach.hpp"

namespace kbuild::tool::slice {

/// What stands in a body that a slice has cut: a kernel's, whose code is left to another slice, or
/// a host function's. It is no instruction, so ptxas refuses any code that has it.
inline constexpr std::string_view cut_body_mark = "kbuild_absent";

/// A slice as the compiler's input.
struct Printed {
  /// Where a line of the text begins, in the source's text.
  static constexpr std::uint32_t nowhere = UINT32_MAX;

  std::string text;
  /// By line, from the first. Empty where the text has the source's own line numbers.
  std::vector<std::uint32_t> origins;
  /// The lines of the annotations, which the text has as positions in this list.
  std::vector<std::string> annotation_lines;
};

/// What a line of a slice holds. Only with the last does its text depend on line numbers.
enum class Layout : std::uint8_t {
  /// A run of tokens with no space in it, which also tells exactly what a message points to.
  by_words,
  /// What one line of the source holds, since the compiler's line information can depend on that.
  by_lines,
  /// The same, with the source's own numbers and columns.
  as_source,
};

Printed print(const Outline& outline, const Reach& reach, Layout layout);

}  // namespace kbuild::tool::slice
