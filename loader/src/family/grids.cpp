#include "family/grids.hpp"

#include <optional>
#include <set>

namespace kbuild::detail {
namespace {

using artifacts::Expression;
using artifacts::Integer;

/// Nothing for a grid that is absent, or that may stop growing.
std::optional<std::multiset<std::uint32_t>> inputs_of_grid(const SignatureState& signature) {
  using enum Expression::Op;
  const auto only_scales = [](const Expression::Node& node) {
    constexpr std::array plain{constant, param,    add,        subtract,   multiply,
                               divide,   ceil_div, shift_left, shift_right};
    if (node.op == launch_fact)
      return node.a <= static_cast<std::uint32_t>(artifacts::LaunchFact::block_z);
    return std::ranges::count(plain, node.op) != 0;
  };
  std::multiset<std::uint32_t> inputs;
  for (const Expression& size : signature.contract.grid) {
    if (!std::ranges::all_of(size.nodes, only_scales)) return std::nullopt;
    inputs.insert(size.params.begin(), size.params.end());
  }
  return inputs.empty() ? std::nullopt : std::optional(inputs);
}

}  // namespace

bool grow_alike(const SignatureState& one, const SignatureState& other) {
  const auto inputs = inputs_of_grid(one);
  return inputs && inputs == inputs_of_grid(other);
}

float blocks_at(const SignatureState& signature, const std::vector<artifacts::Constant>& shape) {
  const artifacts::Program& program = signature.program;
  std::vector<Integer> cells(program.cell_count(), artifacts::no_value::bad_input);
  for (std::size_t input = 0; input < signature.slots.size(); ++input) {
    const auto size =
        std::ranges::find(shape, signature.field_of(input).path(), &artifacts::Constant::name);
    if (size != shape.end()) cells[input] = size->value();
  }
  for (int axis = 0; axis < signature.block_axes_read; ++axis) {
    const int size = signature.default_block.at(axis);
    if (size >= 0) cells[program.cell_of(static_cast<artifacts::LaunchFact>(axis))] = size;
  }
  program.run(cells.data());
  float blocks = 1;
  for (std::size_t axis = 0; axis < signature.grid.axes; ++axis) {
    const Integer size = cells[signature.grid.along.at(axis).cell];
    blocks *= artifacts::has_value(size) && size > 0 ? static_cast<float>(size) : 0;
  }
  return blocks;
}

}  // namespace kbuild::detail
