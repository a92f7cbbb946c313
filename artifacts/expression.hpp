#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kbuild::artifacts {

/// Wide enough for every i64 and every u64, so signed and unsigned parameters mix by value.
__extension__ using Integer = __int128;

inline std::string integer_text(Integer value) {
  return value < 0 ? std::to_string(static_cast<std::int64_t>(value))
                   : std::to_string(static_cast<std::uint64_t>(value));
}

/// What an expression may ask about the launch itself.
/// A grid's size is read only under a name that the contract gives it.
enum class LaunchFact : std::uint8_t {
  block_x,
  block_y,
  block_z,
  sm_count,
  grid_x,
  grid_y,
  grid_z
};
inline constexpr std::array<std::string_view, 7> launch_fact_names{
    "block.x", "block.y", "block.z", "sm_count", "grid.x", "grid.y", "grid.z"};
inline constexpr auto first_grid_fact = static_cast<std::uint32_t>(LaunchFact::grid_x);

/// An integer expression over a kernel's inputs: its parameters, then the contract's members.
struct Expression {
  enum class Op : std::uint8_t {
    // clang-format off
    constant, param, launch_fact, negate, logical_not, complement, choose, logical_and, logical_or,
    add, subtract, multiply, divide, remainder, ceil_div, min, max, shift_left, shift_right,
    bit_and, bit_or, bit_xor, equal, not_equal, less, less_equal, greater, greater_equal
    // clang-format on
  };

  /// Operands are indices of earlier nodes. A `param` keeps its input's position in `a`, and a
  /// `launch_fact` its own.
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

  bool reads(LaunchFact fact) const {
    for (const Node& node : nodes) {
      if (node.op == Op::launch_fact && node.a == static_cast<std::uint32_t>(fact)) return true;
    }
    return false;
  }
  bool reads_block() const {
    return reads(LaunchFact::block_x) || reads(LaunchFact::block_y) || reads(LaunchFact::block_z);
  }
  /// Where it is just one integer: that input's position, or `inputs` plus the grid's axis.
  std::optional<std::size_t> whole_integer(std::size_t inputs) const {
    const Node& root = nodes.back();
    if (root.op == Op::launch_fact && root.a >= first_grid_fact)
      return inputs + root.a - first_grid_fact;
    return root.op == Op::param ? std::optional<std::size_t>(root.a) : std::nullopt;
  }
  /// Then it has been folded, and the root holds its value.
  bool is_constant() const { return nodes.back().op == Op::constant; }
};

}  // namespace kbuild::artifacts
