#pragma once

#include "artifacts/contract_tokens.hpp"

namespace kbuild::artifacts {

/// Reads a contract's expressions. What a name means is left to the class that derives from it.
class ExpressionParser : protected ContractTokens {
 protected:
  using ContractTokens::ContractTokens;
  ~ExpressionParser() = default;

  /// A constant expression is folded, and refused where it is below `least`.
  Expression expression(std::optional<Integer> least, std::string_view role);
  Integer number();

 private:
  /// Reads a term that begins with a name, and is no call of one of the contract's own functions.
  virtual Expression::Node variable() = 0;

  std::uint32_t add(const Expression::Node& node);
  std::uint32_t nested(std::uint32_t (ExpressionParser::*rule)());
  std::uint32_t conditional();
  std::uint32_t binary(int least_precedence);
  std::uint32_t unary();
  std::uint32_t call();

  int depth_ = 0;
  Expression building_;
};

/// The product of a shape's dimensions.
Expression product_of(std::span<const Expression> factors);

inline bool measures_type(std::string_view name) { return name == "sizeof" || name == "alignof"; }

}  // namespace kbuild::artifacts
