#include "artifacts/expression.hpp"

#include <algorithm>
#include <limits>

namespace kbuild::artifacts {
namespace {

using Op = Expression::Op;

constexpr Integer lowest = std::numeric_limits<std::int64_t>::min();
constexpr Integer highest = std::numeric_limits<std::uint64_t>::max();

Integer fault(Arithmetic& status, Arithmetic what) {
  if (status == Arithmetic::ok) status = what;
  return 0;
}

Integer in_range(Integer value, Arithmetic& status) {
  return value < lowest || value > highest ? fault(status, Arithmetic::overflow) : value;
}

Integer multiply(Integer a, Integer b, Arithmetic& status) {
  Integer product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return fault(status, Arithmetic::overflow);
  return in_range(product, status);
}

Integer divide(Op op, Integer a, Integer b, Arithmetic& status) {
  if (b == 0) return fault(status, Arithmetic::division_by_zero);
  // 128-bit division is a slow library call, and sizes are rarely negative.
  const Integer quotient =
      a >= 0 && b > 0 ? Integer{static_cast<std::uint64_t>(a) / static_cast<std::uint64_t>(b)}
                      : a / b;
  const Integer remainder = a - quotient * b;
  if (op == Op::remainder) return remainder;
  const bool rounds_up = op == Op::ceil_div && remainder != 0 && (a < 0) == (b < 0);
  return in_range(quotient + (rounds_up ? 1 : 0), status);
}

Integer shift(Op op, Integer a, Integer b, Arithmetic& status) {
  if (b < 0 || b > 63) return fault(status, Arithmetic::overflow);
  return op == Op::shift_left ? multiply(a, Integer{1} << b, status) : a >> b;
}

Integer truth(bool value) { return value ? 1 : 0; }

}  // namespace

std::string integer_text(Integer value) {
  return value < 0 ? std::to_string(static_cast<std::int64_t>(value))
                   : std::to_string(static_cast<std::uint64_t>(value));
}

Integer Expression::apply(const Node& node, const Integer* values, Arithmetic& status) const {
  const auto operand = [&](std::uint32_t index) { return evaluate(nodes[index], values, status); };
  const Integer a = operand(node.a);
  switch (node.op) {
    case Op::negate: return in_range(-a, status);
    case Op::logical_not: return truth(a == 0);
    case Op::complement: return in_range(~a, status);
    case Op::choose: return operand(a != 0 ? node.b : node.c);
    case Op::logical_and: return truth(a != 0 && operand(node.b) != 0);
    case Op::logical_or: return truth(a != 0 || operand(node.b) != 0);
    default: break;
  }
  const Integer b = operand(node.b);
  switch (node.op) {
    case Op::add: return in_range(a + b, status);
    case Op::subtract: return in_range(a - b, status);
    case Op::multiply: return multiply(a, b, status);
    case Op::divide:
    case Op::remainder:
    case Op::ceil_div: return divide(node.op, a, b, status);
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::shift_left:
    case Op::shift_right: return shift(node.op, a, b, status);
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return in_range(a ^ b, status);
    case Op::equal: return truth(a == b);
    case Op::not_equal: return truth(a != b);
    case Op::less: return truth(a < b);
    case Op::less_equal: return truth(a <= b);
    case Op::greater: return truth(a > b);
    default: return truth(a >= b);
  }
}

}  // namespace kbuild::artifacts
