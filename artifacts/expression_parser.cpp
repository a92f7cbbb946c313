#include "artifacts/expression_parser.hpp"

#include <algorithm>
#include <charconv>

#include "artifacts/contract.hpp"
#include "artifacts/program.hpp"
#include "artifacts/text.hpp"

namespace kbuild::artifacts {

Expression ExpressionParser::expression(std::optional<Integer> least, std::string_view role) {
  building_ = {};
  const std::string_view first = peek();
  conditional();
  if (problem) return {{}, {Expression::Node{}}, {}};
  const std::string_view last = previous();
  building_.text.assign(first.data(), last.data() + last.size());
  if (building_.params.empty() && std::ranges::count(building_.nodes, Expression::Op::launch_fact,
                                                     &Expression::Node::op) == 0) {
    const Integer value = evaluate(building_, {});
    building_.nodes = {{.value = value}};
    if (!has_value(value)) {
      fail(first, value == no_value::overflow ? "this overflows" : "this divides by zero");
    } else if (least && value < *least) {
      fail(first, cat(role, " here is at least ", integer_text(*least)));
    }
  }
  return std::move(building_);
}

std::uint32_t ExpressionParser::add(const Expression::Node& node) {
  if (building_.nodes.size() == max_expression_nodes) {
    fail(peek(), cat("an expression has at most ", max_expression_nodes, " terms"));
  }
  building_.nodes.push_back(node);
  return static_cast<std::uint32_t>(building_.nodes.size() - 1);
}

std::uint32_t ExpressionParser::nested(std::uint32_t (ExpressionParser::*rule)()) {
  if (depth_ == max_expression_depth) {
    fail(peek(), cat("an expression nests at most ", max_expression_depth, " deep"));
    return 0;
  }
  ++depth_;
  const std::uint32_t node = (this->*rule)();
  --depth_;
  return node;
}

std::uint32_t ExpressionParser::conditional() {
  const std::uint32_t condition = binary(1);
  if (!accept("?")) return condition;
  const std::uint32_t if_true = nested(&ExpressionParser::conditional);
  expect(":");
  return add({Expression::Op::choose, condition, if_true, nested(&ExpressionParser::conditional)});
}

std::uint32_t ExpressionParser::binary(int least_precedence) {
  std::uint32_t left = unary();
  for (const BinaryOperator* op = find_operator(peek());
       op != nullptr && op->precedence >= least_precedence; op = find_operator(peek())) {
    take();
    left = add({op->op, left, binary(op->precedence + 1)});
  }
  return left;
}

std::uint32_t ExpressionParser::unary() {
  if (accept("+")) return nested(&ExpressionParser::unary);
  if (accept("-")) return add({Expression::Op::negate, nested(&ExpressionParser::unary)});
  if (accept("!")) return add({Expression::Op::logical_not, nested(&ExpressionParser::unary)});
  if (accept("~")) return add({Expression::Op::complement, nested(&ExpressionParser::unary)});
  if (accept("(")) {
    const std::uint32_t inner = nested(&ExpressionParser::conditional);
    expect(")");
    return inner;
  }
  if (accept("true")) return add({.value = 1});
  if (accept("false")) return add({.value = 0});
  if (!peek().empty() && is_digit(peek()[0])) return add({.value = number()});
  if (is_name(peek()) && peek(1) == "(" && !measures_type(peek())) return call();
  const Expression::Node node = variable();
  std::vector<std::uint32_t>& used = building_.params;
  if (node.op == Expression::Op::param && std::find(used.begin(), used.end(), node.a) == used.end())
    used.push_back(node.a);
  return add(node);
}

Integer ExpressionParser::number() {
  const std::string_view token = take();
  std::string_view digits = token.substr(0, token.find_last_not_of("uUlL") + 1);
  int base = digits.starts_with('0') ? 8 : 10;
  if (digits.starts_with("0x") || digits.starts_with("0X")) {
    digits.remove_prefix(2);
    base = 16;
  }
  std::uint64_t value = 0;
  const char* end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, value, base);
  if (parsed.ec != std::errc{} || parsed.ptr != end) {
    fail(token, cat('\'', token, "' is not an integer of at most 64 bits"));
  }
  return value;
}

std::uint32_t ExpressionParser::call() {
  const std::string_view name = take();
  Expression::Op op = Expression::Op::ceil_div;
  if (name == "min" || name == "max") {
    op = name == "min" ? Expression::Op::min : Expression::Op::max;
  } else if (name != "ceil_div") {
    fail(name,
         cat('\'', name, "' is not a function; they are ceil_div, min, max, sizeof and alignof"));
  }
  expect("(");
  const std::uint32_t first = nested(&ExpressionParser::conditional);
  expect(",");
  const std::uint32_t second = nested(&ExpressionParser::conditional);
  expect(")");
  return add({op, first, second});
}

Expression product_of(std::span<const Expression> factors) {
  if (factors.size() == 1) return factors[0];
  Expression product;
  for (const Expression& factor : factors) {
    const auto start = static_cast<std::uint32_t>(product.nodes.size());
    for (Expression::Node node : factor.nodes) {
      if (node.op > Expression::Op::launch_fact)
        node = {node.op, node.a + start, node.b + start, node.c + start};
      product.nodes.push_back(node);
    }
    const auto root = static_cast<std::uint32_t>(product.nodes.size() - 1);
    if (start > 0) product.nodes.push_back({Expression::Op::multiply, start - 1, root});
    const bool is_one_term = factor.text.find_first_of(" +-<>&|^?=!") == std::string::npos;
    product.text +=
        cat(start > 0 ? " * " : "", is_one_term ? factor.text : cat('(', factor.text, ')'));
    for (const std::uint32_t input : factor.params) {
      if (std::ranges::count(product.params, input) == 0) product.params.push_back(input);
    }
  }
  return product;
}

}  // namespace kbuild::artifacts
