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

/// Unless `keeps_lines`, the text depends on no line number or indentation: each run of tokens with
/// no space in it gets a line of its own, which also tells exactly what a message points to.
Printed print(const Outline& outline, const Reach& reach, bool keeps_lines);

}  // namespace kbuild::tool::slice
