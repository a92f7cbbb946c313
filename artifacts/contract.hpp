#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "artifacts/expression.hpp"
#include "artifacts/members.hpp"
#include "artifacts/result.hpp"

namespace kbuild::artifacts {

inline constexpr std::size_t max_contract_bytes = std::size_t{64} << 10;
inline constexpr std::size_t max_expression_nodes = 1024;
inline constexpr int max_expression_depth = 64;

/// `(n, a, x[n], y[n]) block(256) grid(ceil_div(n, block.x))`, parsed.
struct Contract {
  struct Rule {
    std::string name;
    bool nullable = true;  ///< a contract that names the parameters says which may be null
    bool exact = false;
    bool strided = false;  ///< an array with gaps, or in another order, will do
    bool elementwise = false;
    bool channels_last = false;
    bool untyped = false;
    bool read_only = false;
    bool output = false;
    bool zeroed = false;               ///< it is an output too
    std::optional<Expression> extent;  ///< with a shape, the product of its dimensions
    std::vector<Expression> shape;
    std::optional<std::size_t> run;  ///< the dimension with `...`, which stands for any number

    /// Its shape, or else its extent as one dimension. That of a strided array counts gaps too.
    std::span<const Expression> dimensions() const {
      return shape.empty() && extent && !strided ? std::span(&*extent, 1) : std::span(shape);
    }
    std::optional<Expression> alignment;
  };

  struct MemberRule {
    Field field;
    Rule rule;
  };

  /// The inputs are the parameters, and after them the members.
  const Rule& rule(std::size_t input) const {
    return input < params.size() ? params[input] : members[input - params.size()].rule;
  }
  Rule& rule(std::size_t input) { return const_cast<Rule&>(std::as_const(*this).rule(input)); }

  std::vector<Rule> params;  ///< one for each of the kernel's
  /// Those that the contract mentions, and the other pointers of the same parameters.
  std::vector<MemberRule> members;
  std::vector<std::vector<std::uint32_t>> disjoint;  ///< sets of inputs that may not overlap
  std::vector<Expression> grid;
  /// The names of the grid's sizes that are dimensions of arrays, and no parameters. Else empty.
  std::array<std::string, 3> grid_names;
  std::vector<Expression> block;
  std::vector<Expression> cluster;
  std::optional<Expression> shared;
  std::vector<Expression> requirements;
  bool has_shapes = false;
};

/// Parses a kernel's contract, and checks it against what the compiler reported. An unknown clause
/// is a problem of the kind `newer_format`.
Result<Contract> parse_contract(const KernelInfo& kernel);

/// The terms that the compiler must work out before a contract can be parsed: the names of
/// `KernelInfo::constants`. The source's names serve unless the contract lists its own.
std::vector<std::string> compilers_terms(std::string_view contract,
                                         std::vector<std::string_view> source_names);

/// What the grid's sizes divide by, where they do not read the block. A divisor that is no constant
/// is given as 0. Such a grid shares the work out for one block, and would be wrong for another.
std::vector<Integer> fixed_divisors_of_grid(const Contract& contract);

}  // namespace kbuild::artifacts
