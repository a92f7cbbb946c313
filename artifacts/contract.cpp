#include "artifacts/contract.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "artifacts/program.hpp"
#include "artifacts/text.hpp"

namespace kbuild::artifacts {
namespace {

using Op = Expression::Op;

struct BinaryOperator {
  std::string_view token;
  int precedence;
  Op op;
};

constexpr std::array<BinaryOperator, 18> binary_operators{{
    // clang-format off
    {"||", 1, Op::logical_or}, {"&&", 2, Op::logical_and},
    {"|", 3, Op::bit_or}, {"^", 4, Op::bit_xor}, {"&", 5, Op::bit_and},
    {"==", 6, Op::equal}, {"!=", 6, Op::not_equal},
    {"<", 7, Op::less}, {"<=", 7, Op::less_equal}, {">", 7, Op::greater}, {">=", 7, Op::greater_equal},
    {"<<", 8, Op::shift_left}, {">>", 8, Op::shift_right},
    {"+", 9, Op::add}, {"-", 9, Op::subtract},
    {"*", 10, Op::multiply}, {"/", 10, Op::divide}, {"%", 10, Op::remainder},
    // clang-format on
}};

const BinaryOperator* find_operator(std::string_view token) {
  const auto* found =
      std::find_if(binary_operators.begin(), binary_operators.end(), [&](const BinaryOperator& op) {
        return token.starts_with(op.token[0]) && op.token == token;
      });
  return found == binary_operators.end() ? nullptr : found;
}

/// The tokens are views of `text`, and end with an empty one.
std::vector<std::string_view> tokenize(std::string_view text) {
  std::vector<std::string_view> tokens;
  tokens.reserve(text.size() + 1);
  for (std::size_t at = 0;;) {
    at = std::min(text.find_first_not_of(" \t\r\n", at), text.size());
    std::size_t size = 0;
    while (at + size < text.size() && is_word_char(text[at + size])) ++size;
    if (size == 0) size = find_operator(text.substr(at, 2)) != nullptr ? 2 : 1;
    tokens.push_back(text.substr(at, size));
    if (tokens.back().empty()) return tokens;
    at += tokens.back().size();
  }
}

bool is_name(std::string_view token) {
  return !token.empty() && is_word_char(token[0]) && !is_digit(token[0]);
}

/// The first fault is kept and ends the input, which unwinds the descent.
class Parser {
 public:
  Parser(std::string_view text, std::span<const Param> params)
      : text_(text), tokens_(tokenize(text)), params_(params) {
    contract_.params.resize(params.size());
  }

  Result<Contract> run() {
    if (peek() == "(") parameter_rules();
    while (!peek().empty()) clause();
    if (problem_) return *problem_;
    return std::move(contract_);
  }

 private:
  std::string_view peek() const { return tokens_[next_]; }
  std::string_view take() { return peek().empty() ? peek() : tokens_[next_++]; }
  bool accept(std::string_view token) { return peek() == token && !take().empty(); }
  void expect(std::string_view token) {
    if (!accept(token)) unexpected(cat('\'', token, '\''));
  }
  void unexpected(std::string_view wanted) {
    fail(peek(), cat("expected ", wanted, " but found ",
                     peek().empty() ? "the end" : cat('\'', peek(), '\'')));
  }
  void fail(std::string_view where, std::string_view message) {
    if (!problem_) {
      const std::string margin(static_cast<std::size_t>(where.data() - text_.data()), ' ');
      std::string line(text_);
      std::replace_if(
          line.begin(), line.end(), [](char c) { return c == '\n' || c == '\t'; }, ' ');
      problem_ = Problem{cat(message, "\n  ", line, "\n  ", margin, '^')};
    }
    next_ = tokens_.size() - 1;
  }

  // An extent may name a later parameter, so the names are read first.
  void parameter_names() {
    std::vector<std::string_view> names;
    int depth = 0;
    for (std::size_t i = 0; !tokens_[i].empty(); ++i) {
      if (tokens_[i] == "(" || tokens_[i] == "[") ++depth;
      if ((tokens_[i] == ")" || tokens_[i] == "]") && --depth == 0) break;
      const bool starts_item = depth == 1 && (tokens_[i] == "(" || tokens_[i] == ",");
      if (starts_item && is_name(tokens_[i + 1])) names.push_back(tokens_[i + 1]);
    }
    if (names.size() != params_.size()) {
      return fail(peek(),
                  cat("the contract names ", counted(names.size(), "parameter"),
                      ", but the kernel has ", params_.size(), ": ", parameter_list(params_)));
    }
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (position_of(names[i])) return fail(names[i], cat('\'', names[i], "' is named twice"));
      contract_.params[i].name = names[i];
    }
  }

  void parameter_rules() {
    parameter_names();
    expect("(");
    for (std::size_t i = 0; i < params_.size() && !problem_; ++i) {
      if (i > 0) expect(",");
      Contract::Rule& rule = contract_.params[i];
      const std::string_view name = peek();
      expect(rule.name);
      rule.nullable = accept("?");
      if (accept("[")) {
        rule.exact = accept("==");
        rule.extent = expression(0, "an extent");
        expect("]");
      }
      if (rule.nullable || rule.extent) require_pointer(i, name);
    }
    expect(")");
  }

  void require_pointer(std::size_t position, std::string_view name) {
    if (params_[position].kind == ParamKind::pointer) return;
    fail(name, cat('\'', name, "' has type ", params_[position].type,
                   ", but only a pointer to data has an extent, an alignment or a '?'"));
  }

  void clause() {
    const std::string_view name = peek();
    if (accept("grid")) {
      dimensions(name, contract_.grid, 0);
    } else if (accept("block")) {
      dimensions(name, contract_.block, 1);
    } else if (accept("cluster")) {
      dimensions(name, contract_.cluster, 1);
    } else if (accept("shared")) {
      if (contract_.shared) return fail(name, "shared is given twice");
      expect("(");
      contract_.shared = expression(0, "a size");
    } else if (accept("requires")) {
      expect("(");
      contract_.requirements.push_back(expression(std::nullopt, {}));
    } else if (accept("aligned")) {
      alignment();
    } else {
      const bool looks_like_clause = is_name(name) && tokens_[next_ + 1] == "(";
      unexpected("grid, block, cluster, shared, aligned or requires");
      if (looks_like_clause) problem_->kind = Problem::Kind::newer_format;
    }
    expect(")");
  }

  void dimensions(std::string_view name, std::vector<Expression>& out, Integer least) {
    if (!out.empty()) return fail(name, cat(name, " is given twice"));
    expect("(");
    do {
      if (out.size() == 3) return fail(peek(), cat(name, " has at most three dimensions"));
      out.push_back(expression(least, "a dimension"));
    } while (accept(","));
  }

  void alignment() {
    expect("(");
    const std::string_view name = peek();
    const auto position = parameter();
    if (!position) return;
    require_pointer(*position, name);
    auto& alignment = contract_.params[*position].alignment;
    if (alignment) return fail(name, cat("the alignment of '", name, "' is given twice"));
    expect(",");
    const std::string_view start = peek();
    alignment = expression(1, "an alignment");
    const Integer value = alignment->nodes.back().value;
    if ((value & (value - 1)) != 0) fail(start, "an alignment is a power of two");
  }

  std::optional<std::uint32_t> position_of(std::string_view name) const {
    for (std::uint32_t i = 0; i < contract_.params.size(); ++i) {
      if (contract_.params[i].name == name) return i;
    }
    return std::nullopt;
  }

  std::optional<std::uint32_t> parameter() {
    if (!is_name(peek())) {
      unexpected("a parameter or a number");
      return std::nullopt;
    }
    const std::string_view name = take();
    const auto position = position_of(name);
    if (!position) {
      const std::string names =
          join(contract_.params, ", ", [](const Contract::Rule& rule) { return rule.name; });
      const bool listed = !params_.empty() && !contract_.params[0].name.empty();
      fail(name, cat('\'', name, "' is not a parameter; ",
                     listed ? "they are " + names : "a contract begins by naming them"));
    }
    return position;
  }

  /// A constant expression is folded, and refused where it is below `least`.
  Expression expression(std::optional<Integer> least, std::string_view role) {
    building_ = {};
    const std::string_view first = peek();
    conditional();
    if (problem_) return {{}, {Expression::Node{}}, {}};
    const std::string_view last = tokens_[next_ - 1];
    building_.text.assign(first.data(), last.data() + last.size());
    if (building_.params.empty()) {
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

  std::uint32_t add(const Expression::Node& node) {
    if (building_.nodes.size() == max_expression_nodes) {
      fail(peek(), cat("an expression has at most ", max_expression_nodes, " terms"));
    }
    building_.nodes.push_back(node);
    return static_cast<std::uint32_t>(building_.nodes.size() - 1);
  }

  std::uint32_t nested(std::uint32_t (Parser::*rule)()) {
    if (depth_ == max_expression_depth) {
      fail(peek(), cat("an expression nests at most ", max_expression_depth, " deep"));
      return 0;
    }
    ++depth_;
    const std::uint32_t node = (this->*rule)();
    --depth_;
    return node;
  }

  std::uint32_t conditional() {
    const std::uint32_t condition = binary(1);
    if (!accept("?")) return condition;
    const std::uint32_t if_true = nested(&Parser::conditional);
    expect(":");
    return add({Op::choose, condition, if_true, nested(&Parser::conditional)});
  }

  std::uint32_t binary(int least_precedence) {
    std::uint32_t left = unary();
    for (const BinaryOperator* op = find_operator(peek());
         op != nullptr && op->precedence >= least_precedence; op = find_operator(peek())) {
      take();
      left = add({op->op, left, binary(op->precedence + 1)});
    }
    return left;
  }

  std::uint32_t unary() {
    if (accept("+")) return nested(&Parser::unary);
    if (accept("-")) return add({Op::negate, nested(&Parser::unary)});
    if (accept("!")) return add({Op::logical_not, nested(&Parser::unary)});
    if (accept("~")) return add({Op::complement, nested(&Parser::unary)});
    if (accept("(")) {
      const std::uint32_t inner = nested(&Parser::conditional);
      expect(")");
      return inner;
    }
    if (accept("true")) return add({.value = 1});
    if (accept("false")) return add({.value = 0});
    if (!peek().empty() && is_digit(peek()[0])) return number();
    if (is_name(peek()) && tokens_[next_ + 1] == "(") return call();
    return variable();
  }

  std::uint32_t number() {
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
    return add({.value = value});
  }

  std::uint32_t call() {
    const std::string_view name = take();
    Op op = Op::ceil_div;
    if (name == "min" || name == "max") {
      op = name == "min" ? Op::min : Op::max;
    } else if (name != "ceil_div") {
      fail(name, cat('\'', name, "' is not a function; they are ceil_div, min and max"));
    }
    expect("(");
    const std::uint32_t first = nested(&Parser::conditional);
    expect(",");
    const std::uint32_t second = nested(&Parser::conditional);
    expect(")");
    return add({op, first, second});
  }

  std::uint32_t variable() {
    const std::string_view name = peek();
    const auto position = parameter();
    if (!position) return 0;
    if (!params_[*position].is_integer()) {
      fail(name, cat('\'', name, "' has type ", params_[*position].type,
                     ", but expressions use only integer and bool parameters"));
    }
    std::vector<std::uint32_t>& used = building_.params;
    if (std::find(used.begin(), used.end(), *position) == used.end()) used.push_back(*position);
    return add({Op::param, *position});
  }

  std::string_view text_;
  std::vector<std::string_view> tokens_;
  std::span<const Param> params_;
  std::size_t next_ = 0;
  int depth_ = 0;
  Expression building_;
  Contract contract_;
  std::optional<Problem> problem_;
};

}  // namespace

Result<Contract> parse_contract(std::string_view text, std::span<const Param> params) {
  if (text.size() > max_contract_bytes) {
    return Problem{cat("a contract has at most ", byte_size(max_contract_bytes))};
  }
  return Parser(text, params).run();
}

}  // namespace kbuild::artifacts
