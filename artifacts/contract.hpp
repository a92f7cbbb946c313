#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "artifacts/expression.hpp"
#include "artifacts/metadata.hpp"
#include "artifacts/result.hpp"

namespace kbuild::artifacts {

inline constexpr std::size_t max_contract_bytes = std::size_t{64} << 10;
inline constexpr std::size_t max_expression_nodes = 1024;
inline constexpr int max_expression_depth = 64;

/// `(n, a, x[n], y[n]) block(256) grid(ceil_div(n, 256))`, parsed.
struct Contract {
  struct Rule {
    std::string name;
    bool nullable = true;  ///< a contract that names the parameters says which may be null
    bool exact = false;
    std::optional<Expression> extent;
    std::optional<Expression> alignment;
  };

  std::vector<Rule> params;  ///< one for each of the kernel's
  std::vector<Expression> grid;
  std::vector<Expression> block;
  std::vector<Expression> cluster;
  std::optional<Expression> shared;
  std::vector<Expression> requirements;
};

/// Parses a contract, and checks it against the parameters that the compiler reported. An
/// unknown clause is a problem of the kind `newer_format`.
Result<Contract> parse_contract(std::string_view text, std::span<const Param> params);

}  // namespace kbuild::artifacts
