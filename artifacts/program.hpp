#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "artifacts/expression.hpp"

namespace kbuild::artifacts {

/// Results that are no number. They lie beyond every u64 and pass through arithmetic as NaN does,
/// so both sides of `?:`, `&&` and `||` can be worked out and only the chosen one matters.
namespace no_value {
inline constexpr Integer overflow = Integer{1} << 64;
inline constexpr Integer division_by_zero = Integer{2} << 64;
inline constexpr Integer bad_input = Integer{3} << 64;
}  // namespace no_value

inline bool has_value(Integer result) { return static_cast<std::int64_t>(result >> 64) <= 0; }

/// Expressions over the same parameters, as one flat list of steps. Between two launches the driver
/// pushes all else out of the processor's nearest cache, so a launch must read little memory.
class Program {
 public:
  /// A place among a run's numbers, of which the first are the inputs, then the launch's facts.
  using Cell = std::uint32_t;

  explicit Program(std::size_t inputs)
      : first_fact_(static_cast<Cell>(inputs)),
        cell_count_(static_cast<Cell>(inputs + launch_fact_names.size())) {}

  /// Gives the cell where a run leaves the expression's result.
  Cell add(const Expression& expression);
  std::size_t cell_count() const { return cell_count_; }

  Cell cell_of(LaunchFact fact) const { return first_fact_ + static_cast<Cell>(fact); }

  [[gnu::always_inline]] void run(Integer* cells) const {
    for (const Constant& constant : constants_) cells[constant.cell] = constant.value;
    for (const Step& step : steps_) cells[step.result] = apply(step, cells);
  }
  /// Has a run set this fact to the expression's result, unless the caller has set it: the caller
  /// leaves 0 there otherwise. It comes before whatever reads the fact.
  void set_default(LaunchFact fact, Cell result);

 private:
  using Op = Expression::Op;
  struct Constant {
    Integer value;
    Cell cell;
  };
  struct Step {
    Op op;
    Cell result, a, b, c;  // operands that `op` does not have repeat `a`
  };

  static Integer in_range(Integer value) {
    return value < INT64_MIN || value > UINT64_MAX ? no_value::overflow : value;
  }
  static Integer truth(bool value) { return value ? 1 : 0; }
  static Integer multiply(Integer a, Integer b);
  static Integer divide(Op op, Integer a, Integer b);
  static Integer apply(const Step& step, const Integer* cells);
  Cell constant(Integer value);

  std::vector<Constant> constants_;
  std::vector<Step> steps_;
  Cell first_fact_;
  Cell cell_count_;
};

/// `values` has one item an input. A launch's facts are 0.
Integer evaluate(const Expression& expression, std::span<const Integer> values);

inline Integer Program::multiply(Integer a, Integer b) {
  Integer product = 0;
  return __builtin_mul_overflow(a, b, &product) ? no_value::overflow : in_range(product);
}

inline Integer Program::divide(Op op, Integer a, Integer b) {
  if (b == 0) return no_value::division_by_zero;
  const Integer quotient = a / b;
  const Integer remainder = a - quotient * b;
  if (op == Op::remainder) return remainder;
  return in_range(quotient + truth(op == Op::ceil_div && remainder != 0 && (a < 0) == (b < 0)));
}

[[gnu::always_inline]] inline Integer Program::apply(const Step& step, const Integer* cells) {
  const Integer a = cells[step.a];
  const Integer b = cells[step.b];
  // Sizes are rarely wide or negative, and wide arithmetic is several times slower.
  if ((a | b) >> 32 == 0) [[likely]] {
    const auto x = static_cast<std::uint32_t>(a), y = static_cast<std::uint32_t>(b);
    if (step.op == Op::multiply) return Integer{std::uint64_t{x} * y};
    if (step.op == Op::ceil_div && y != 0) return x / y + (x % y != 0 ? 1 : 0);
    if (step.op == Op::divide && y != 0) return x / y;
    if (step.op == Op::remainder && y != 0) return x % y;
  }
  if (!has_value(a)) [[unlikely]]
    return a;
  if (step.op == Op::choose) return a != 0 ? b : cells[step.c];
  if (!has_value(b)) [[unlikely]] {
    const bool is_decided = a != 0 ? step.op == Op::logical_or : step.op == Op::logical_and;
    return is_decided ? truth(a != 0) : b;
  }
  switch (step.op) {
    case Op::negate: return in_range(-a);
    case Op::logical_not: return truth(a == 0);
    case Op::complement: return in_range(~a);
    case Op::logical_and: return truth(a != 0 && b != 0);
    case Op::logical_or: return truth(a != 0 || b != 0);
    case Op::add: return in_range(a + b);
    case Op::subtract: return in_range(a - b);
    case Op::multiply: return multiply(a, b);
    case Op::divide:
    case Op::remainder:
    case Op::ceil_div: return divide(step.op, a, b);
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::shift_left: return b < 0 || b > 63 ? no_value::overflow : multiply(a, Integer{1} << b);
    case Op::shift_right: return b < 0 || b > 63 ? no_value::overflow : a >> b;
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return in_range(a ^ b);
    case Op::equal: return truth(a == b);
    case Op::not_equal: return truth(a != b);
    case Op::less: return truth(a < b);
    case Op::less_equal: return truth(a <= b);
    case Op::greater: return truth(a > b);
    default: return truth(a >= b);
  }
}

}  // namespace kbuild::artifacts
