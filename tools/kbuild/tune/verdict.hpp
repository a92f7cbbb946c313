#pragma once

#include "kbuild/invoke.hpp"
#include "tune/trial.hpp"

namespace kbuild::tool {

/// What every variant must give for one call.
class ExpectedResults {
 public:
  /// It fails where the results could not tell a right variant from a wrong one.
  static Expected<ExpectedResults> of(const Invocation& reference, const TrialRules& rules);

  /// Nothing where all buffers match.
  std::optional<std::string> difference_of(const Invocation& actual) const;

 private:
  struct Result {
    std::string name;
    Tensor numbers;
    Tolerance tolerance;
  };

  std::vector<Result> results_;
};

}  // namespace kbuild::tool
