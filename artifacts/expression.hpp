#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kbuild::artifacts {

/// Wide enough for every i64 and every u64, so signed and unsigned parameters mix by value.
__extension__ using Integer = __int128;

inline std::string integer_text(Integer value) {
  return value < 0 ? std::to_string(static_cast<std::int64_t>(value))
                   : std::to_string(static_cast<std::uint64_t>(value));
}

/// An integer expression over a kernel's parameters.
struct Expression {
  enum class Op : std::uint8_t {
    // clang-format off
    constant, param, negate, logical_not, complement, choose, logical_and, logical_or,
    add, subtract, multiply, divide, remainder, ceil_div, min, max, shift_left, shift_right,
    bit_and, bit_or, bit_xor, equal, not_equal, less, less_equal, greater, greater_equal
    // clang-format on
  };

  /// Operands are indices of earlier nodes. A `param` keeps its position in `a`.
  struct Node {
    Op op = Op::constant;
    std::uint32_t a = 0;
    std::uint32_t b = 0;
    std::uint32_t c = 0;
    Integer value = 0;
  };

  std::string text;
  std::vector<Node> nodes;            ///< the root is last
  std::vector<std::uint32_t> params;  ///< those it reads, each once
};

}  // namespace kbuild::artifacts
