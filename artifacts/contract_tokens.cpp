#include "artifacts/contract_tokens.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "artifacts/text.hpp"

namespace kbuild::artifacts {
namespace {

using Op = Expression::Op;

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

}  // namespace

const BinaryOperator* find_operator(std::string_view token) {
  // Most tokens are names or brackets, and every load of a kernel reads its contract.
  if (token.empty() || is_word_char(token[0]) || std::strchr("()[],", token[0]) != nullptr)
    return nullptr;
  const auto* found = std::ranges::find(binary_operators, token, &BinaryOperator::token);
  return found == binary_operators.end() ? nullptr : found;
}

bool is_name(std::string_view token) {
  return !token.empty() && is_word_char(token[0]) && !is_digit(token[0]);
}

ContractTokens::ContractTokens(std::string_view text) : text_(text) {
  tokens_.reserve(text.size() / 2 + 2);
  for (std::size_t at = 0;; at += tokens_.back().size()) {
    while (at < text.size() &&
           (text[at] == ' ' || text[at] == '\t' || text[at] == '\r' || text[at] == '\n'))
      ++at;
    std::size_t size = 0;
    while (at + size < text.size() && is_word_char(text[at + size])) ++size;
    const std::string_view pair = text.substr(at, 2);
    if (size == 0 && text.substr(at, 3) == "...") size = 3;
    if (size == 0) size = pair == "::" || find_operator(pair) != nullptr ? 2 : 1;
    if (tokens_.emplace_back(text.substr(at, size)).empty()) return;
  }
}

void ContractTokens::expect(std::string_view token) {
  if (!accept(token)) unexpected(cat('\'', token, '\''));
}

void ContractTokens::unexpected(std::string_view wanted) {
  fail(peek(), cat("expected ", wanted, " but found ",
                   peek().empty() ? "the end" : cat('\'', peek(), '\'')));
}

void ContractTokens::fail(std::string_view where, std::string_view message) {
  if (!problem) {
    const std::string margin(static_cast<std::size_t>(where.data() - text_.data()), ' ');
    std::string line(text_);
    std::replace_if(
        line.begin(), line.end(), [](char c) { return c == '\n' || c == '\t'; }, ' ');
    problem = Problem{cat(message, "\n  ", line, "\n  ", margin, '^')};
  }
  next_ = tokens_.size() - 1;
}

std::vector<std::string_view> ContractTokens::listed_names() const {
  std::vector<std::string_view> names;
  int depth = 0;
  for (std::size_t i = 0; peek() == "(" && !peek(i).empty(); ++i) {
    if (peek(i) == "(" || peek(i) == "[") ++depth;
    if ((peek(i) == ")" || peek(i) == "]") && --depth == 0) break;
    const bool starts_item = depth == 1 && (peek(i) == "(" || peek(i) == ",");
    if (starts_item && is_name(peek(i + 1))) names.push_back(peek(i + 1));
  }
  return names;
}

std::size_t ContractTokens::arguments_size(std::size_t ahead,
                                           std::span<const std::string_view> params) const {
  constexpr std::size_t most_tokens = 256;
  if (peek(ahead) != "<") return 0;
  int angles = 0;
  int parentheses = 0;
  for (std::size_t size = 1; size < most_tokens; ++size) {
    const std::string_view token = peek(ahead + size - 1);
    if (token == "(" || token == ")") parentheses += token == "(" ? 1 : -1;
    if (token.empty() || token == "&&" || token == "||" || parentheses < 0 ||
        std::find(params.begin(), params.end(), token) != params.end()) {
      return 0;
    }
    if (parentheses > 0) continue;
    if (token == "<") ++angles;
    if (token == ">" || token == ">>") angles -= static_cast<int>(token.size());
    if (angles > 0) continue;
    const std::string_view after = peek(ahead + size);
    const bool is_operand = after == "(" || (!after.empty() && is_word_char(after[0]));
    return angles == 0 && !is_operand ? size : 0;
  }
  return 0;
}

std::string ContractTokens::take_compilers_term(std::span<const std::string_view> params) {
  std::size_t size = peek() == "::" ? 1 : 0;
  if (peek(1) == "(") {
    int depth = 0;
    for (size = 1; (size == 1 || depth > 0) && !peek(size).empty(); ++size) {
      if (peek(size) == "(" || peek(size) == ")") depth += peek(size) == "(" ? 1 : -1;
    }
  } else {
    for (;; ++size) {
      size += 1 + arguments_size(size + 1, params);
      if ((peek(size) != "::" && peek(size) != ".") || !is_name(peek(size + 1))) break;
    }
  }
  std::string term;
  for (; size > 0 && !peek().empty(); --size) {
    if (!term.empty() && is_word_char(term.back()) && is_word_char(peek()[0])) term += ' ';
    term += take();
  }
  return term;
}

}  // namespace kbuild::artifacts
