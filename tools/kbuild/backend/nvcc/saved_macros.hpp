#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/names.hpp"

namespace kbuild::tool::nvcc {

/// The output of `-E -dD`, taken apart so that preprocessing can go on from its end.
struct SavedMacros {
  /// The input must end with this, which shows how far `__COUNTER__` has come.
  static constexpr std::string_view last_line = "kbuild_counter __COUNTER__\n";

  /// `pushed` has the names that any `#pragma push_macro` may have saved. The output does not show
  /// what that restores, so nothing is given if one of them was ever defined.
  static std::optional<SavedMacros> of(std::string_view output, const NameSet& pushed);

  std::string text;        ///< as `-E` alone gives it
  std::string directives;  ///< these bring a new preprocessor to the same state
};

/// Adds the names in a file's `push_macro` pragmas.
void add_pushed_macros(std::string_view file, NameSet& names);

}  // namespace kbuild::tool::nvcc
