#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/error.hpp"

namespace kbuild::tool {

struct Axis {
  std::string name;
  std::vector<std::string> values;  ///< as C++ spells them
  bool is_tuned = false;
};

/// `select(T: float, half; D: 64, 128) tune(Block: 64, 128) where(D * Block <= 8192)`, parsed.
struct Axes {
  /// With `rest`, other text may follow the clauses, and goes there.
  static Expected<Axes> parse(std::string_view text, std::string_view* rest = nullptr);

  /// Each has a value's position for every axis. The last axis changes fastest.
  std::vector<std::vector<std::size_t>> combinations() const;
  /// `text` on one line, with each axis's name replaced by its item of `values`.
  std::string substituted(std::string_view text, const std::vector<std::string>& values) const;

  std::vector<Axis> all;
  std::string condition;  ///< empty where every combination is allowed
};

/// The kernel's own name in `ns::sum<float, 256>`, or in a cast of it.
std::string kernel_identifier(llvm::StringRef expression);

/// Text as a C++ string literal.
std::string quoted_literal(llvm::StringRef text);

}  // namespace kbuild::tool
