#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "artifacts/expression.hpp"
#include "artifacts/result.hpp"

namespace kbuild::artifacts {

struct BinaryOperator {
  std::string_view token;
  int precedence;
  Expression::Op op;
};

const BinaryOperator* find_operator(std::string_view token);
bool is_name(std::string_view token);

/// A place in a contract's tokens, which are views of its text and end with an empty one. The first
/// fault is kept and ends the input, which unwinds a parser's descent.
class ContractTokens {
 public:
  explicit ContractTokens(std::string_view text);

  std::string_view peek(std::size_t ahead = 0) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
  }
  std::string_view previous() const { return next_ == 0 ? "" : tokens_[next_ - 1]; }
  std::string_view take() { return peek().empty() ? peek() : tokens_[next_++]; }
  bool accept(std::string_view token) { return peek() == token && !take().empty(); }
  void expect(std::string_view token);
  void unexpected(std::string_view wanted);
  void fail(std::string_view where, std::string_view message);

  /// The names in the list of parameters that begins here, if one does.
  std::vector<std::string_view> listed_names() const;
  /// Takes a term that only the compiler can work out, and gives it with single spaces between
  /// words: `Tile`, `Traits<T>::rows`, `sizeof(unsigned int)`. None of `params` is inside `<>`.
  std::string take_compilers_term(std::span<const std::string_view> params);

  std::optional<Problem> problem;

 private:
  /// How many tokens the template arguments that begin `ahead` have; 0 if that is a comparison.
  std::size_t arguments_size(std::size_t ahead, std::span<const std::string_view> params) const;

  std::string_view text_;
  std::vector<std::string_view> tokens_;
  std::size_t next_ = 0;
};

}  // namespace kbuild::artifacts
