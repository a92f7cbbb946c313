#include "check/quick.hpp"

#include <algorithm>

#include "check/geometry.hpp"
#include "runtime/allocation.hpp"

namespace kbuild::detail {

using artifacts::Expression;
using artifacts::Integer;
using artifacts::ParamKind;
using Kind = ArgumentData::Kind;
using Op = Expression::Op;

QuickCheck::QuickCheck(const std::vector<Slot>& slots, const artifacts::Contract& contract)
    : is_usable_(slots.size() <= max_arguments && contract.cluster.empty()),
      expected_(slots.size()) {
  constants_.reserve(8);
  bounds_.reserve(slots.size());
  for (std::size_t i = 0; i < slots.size() && is_usable_; ++i) {
    const Slot& slot = slots[i];
    const artifacts::Contract::Rule& rule = contract.params[i];
    Expected& expected = expected_[i] = {Expected::Form::value, 0, slot.type};
    if (slot.kind <= ParamKind::unsigned_integer) {
      expected = {Expected::Form::integer, 0, nullptr,
                  static_cast<std::int64_t>(slot.number->lowest),
                  static_cast<std::int64_t>(std::min<Integer>(slot.number->highest, INT64_MAX))};
    }
    if (slot.kind != ParamKind::pointer) continue;
    const Integer alignment = rule.alignment ? rule.alignment->nodes.back().value : 1;
    if (rule.alignment && (!rule.alignment->params.empty() || alignment > UINT32_MAX))
      is_usable_ = false;
    expected.form = slot.writable ? Expected::Form::writable : Expected::Form::readable;
    expected.misalignment = static_cast<std::uint32_t>((alignment - 1) | (slot.type->align() - 1));
    if (rule.extent) bounds_.push_back({static_cast<Cell>(i), compile(*rule.extent), rule.exact});
  }
  for (const Expression& requirement : contract.requirements) {
    bounds_.push_back({add_step({Op::logical_not, compile(requirement)}), constant(0), true});
  }
  // A part that the contract lacks gets a size that never passes.
  const auto size = [&](const std::vector<Expression>& stated, std::size_t axis) {
    return axis < stated.size() ? compile(stated[axis]) : constant(axis == 0 ? -1 : 1);
  };
  for (std::size_t axis = 0; axis < 3; ++axis) {
    grid_[axis] = size(contract.grid, axis);
    block_[axis] = size(contract.block, axis);
  }
  shared_ = contract.shared ? compile(*contract.shared) : constant(0);
  if (slots.size() + steps_.size() + constants_.size() > Cells().size()) is_usable_ = false;
}

QuickCheck::Cell QuickCheck::constant(Integer value) {
  if (value > INT64_MAX) is_usable_ = false;
  const auto position = static_cast<std::size_t>(
      std::find(constants_.begin(), constants_.end(), value) - constants_.begin());
  if (position == constants_.size()) constants_.push_back(static_cast<std::int64_t>(value));
  return static_cast<Cell>(~position);
}

QuickCheck::Cell QuickCheck::add_step(Step step) {
  steps_.push_back(step);
  return static_cast<Cell>(expected_.size() + steps_.size() - 1);
}

QuickCheck::Cell QuickCheck::compile(const Expression& expression) {
  return compile(expression, expression.nodes.size() - 1);
}

QuickCheck::Cell QuickCheck::compile(const Expression& expression, std::size_t node) {
  const auto& [op, a, b, c, value] = expression.nodes[node];
  if (op == Op::constant) return constant(value);
  if (op == Op::param) return static_cast<Cell>(a);
  const bool is_unary = op == Op::negate || op == Op::logical_not || op == Op::complement;
  return add_step({op, compile(expression, a), is_unary ? Cell{} : compile(expression, b),
                   op == Op::choose ? compile(expression, c) : Cell{}});
}

[[gnu::always_inline]] inline bool QuickCheck::read_arguments(std::span<const Argument> args,
                                                              const StreamView& stream,
                                                              void** pointers, Cells& cells) const {
  const Expected* expected = expected_.data();
  for (std::size_t i = 0; i < args.size(); ++i, ++expected) {
    const ArgumentData& argument = Access::data(args[i]);
    pointers[i] = const_cast<std::uint64_t*>(argument.words);
    cells[i] = static_cast<std::int64_t>(argument.words[0]);
    if (argument.unchecked) return false;
    if (expected->form == Expected::Form::integer) {
      const bool is_integer = argument.kind == Kind::signed_integer ||
                              (argument.kind == Kind::unsigned_integer && cells[i] >= 0);
      if (!is_integer || cells[i] < expected->lowest || cells[i] > expected->highest) return false;
      continue;
    }
    if (argument.type != expected->type) return false;
    if (expected->form == Expected::Form::value) {
      if (argument.kind != Kind::value) return false;
      if (argument.type->size() > ArgumentData::inline_bytes)
        pointers[i] = reinterpret_cast<void*>(argument.words[0]);
      continue;
    }
    cells[i] = static_cast<std::int64_t>(argument.words[1]);
    if (argument.kind != Kind::buffer ||
        (argument.is_const && expected->form == Expected::Form::writable) ||
        (argument.words[0] & expected->misalignment) != 0 ||
        argument.context != Access::context(stream) ||
        (argument.allocation != nullptr &&
         !argument.allocation->usable_on(stream.native_handle()))) {
      return false;
    }
  }
  return true;
}

/// Both sides of `?:`, `&&` and `||` are worked out. A fault on the side not taken only makes the
/// call an unusual one.
[[gnu::always_inline]] inline bool QuickCheck::run_steps(Cells& cells) const {
  auto* constant = cells.end();
  for (const std::int64_t value : constants_) *--constant = value;
  std::int64_t* result = &cells[expected_.size()];
  for (const Step& step : steps_) {
    const std::int64_t a = cells[step.a];
    const std::int64_t b = cells[step.b];
    std::int64_t& out = *result++;
    const bool divides = step.op >= Op::divide && step.op <= Op::ceil_div;
    if (divides && (a < 0 || b <= 0)) return false;
    // clang-format off
    switch (step.op) {
      case Op::add: if (__builtin_add_overflow(a, b, &out)) return false; break;
      case Op::subtract: if (__builtin_sub_overflow(a, b, &out)) return false; break;
      case Op::multiply: if (__builtin_mul_overflow(a, b, &out)) return false; break;
      case Op::divide: out = a / b; break;
      case Op::remainder: out = a % b; break;
      case Op::ceil_div: out = a / b + (a % b != 0 ? 1 : 0); break;
      case Op::min: out = std::min(a, b); break;
      case Op::max: out = std::max(a, b); break;
      case Op::choose: out = a != 0 ? b : cells[step.c]; break;
      case Op::logical_not: out = a == 0 ? 1 : 0; break;
      case Op::logical_and: out = a != 0 && b != 0 ? 1 : 0; break;
      case Op::logical_or: out = a != 0 || b != 0 ? 1 : 0; break;
      case Op::equal: out = a == b ? 1 : 0; break;
      case Op::not_equal: out = a != b ? 1 : 0; break;
      case Op::less: out = a < b ? 1 : 0; break;
      case Op::less_equal: out = a <= b ? 1 : 0; break;
      case Op::greater: out = a > b ? 1 : 0; break;
      case Op::greater_equal: out = a >= b ? 1 : 0; break;
      default: return false;
    }
    // clang-format on
  }
  bool holds = true;
  for (const Bound& bound : bounds_) {
    const std::int64_t held = cells[bound.held];
    const std::int64_t needed = cells[bound.needed];
    holds = holds && needed >= 0 && (bound.exact ? held == needed : held >= needed);
  }
  return holds;
}

[[gnu::always_inline]] inline bool QuickCheck::read_geometry(const Cells& cells,
                                                             const LaunchOptions* options,
                                                             const LaunchLimits& limits,
                                                             Geometry& geometry) const {
  std::array grid{cells[grid_[0]], cells[grid_[1]], cells[grid_[2]]};
  std::array block{cells[block_[0]], cells[block_[1]], cells[block_[2]]};
  std::int64_t shared = cells[shared_];
  if (options != nullptr) {
    if (options->cluster.x.is_set() ||
        (options->cooperative && !limits.device.cooperative_launch) ||
        (options->programmatic && !limits.programmatic_launch)) {
      return false;
    }
    if (options->grid.x.is_set())
      grid = {options->grid.x.value(), options->grid.y.value(), options->grid.z.value()};
    if (options->block.x.is_set())
      block = {options->block.x.value(), options->block.y.value(), options->block.z.value()};
    if (options->shared_bytes.is_set()) shared = options->shared_bytes.value();
  }
#pragma GCC unroll 3
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (grid[axis] < 1 || grid[axis] > limits.device.grid[axis] || block[axis] < 1 ||
        block[axis] > limits.device.block[axis])
      return false;
    geometry.grid[axis] = static_cast<unsigned>(grid[axis]);
    geometry.block[axis] = static_cast<unsigned>(block[axis]);
  }
  geometry.shared_bytes = static_cast<unsigned>(shared);
  geometry.has_cluster = false;
  return limits.allows_threads(geometry.threads()) && limits.bounds.cluster.empty() &&
         shared >= 0 && shared <= limits.room_for_shared();
}

bool QuickCheck::passes(std::span<const Argument> args, const StreamView& stream,
                        const LaunchOptions* options, const LaunchLimits& limits, void** pointers,
                        Geometry& geometry) const {
  Cells cells;
  return is_usable_ && args.size() == expected_.size() &&
         read_arguments(args, stream, pointers, cells) && run_steps(cells) &&
         read_geometry(cells, options, limits, geometry);
}

}  // namespace kbuild::detail
