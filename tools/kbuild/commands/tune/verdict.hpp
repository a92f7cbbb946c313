#pragma once

#include "call/plan.hpp"
#include "commands/tune/trial.hpp"

namespace kbuild::tool {

/// What a buffer that is given as `out` holds before a run.
inline constexpr std::byte poison{0xff};

/// What every variant must give for one call.
class ExpectedResults {
 public:
  ExpectedResults(const Invocation& reference, const detail::CallPlan& plan,
                  const TrialRules& rules);

  /// Fails where the results could not tell a right variant from a wrong one.
  llvm::Error require_telling() const;
  bool has_changed(const std::string& buffer) const;

  /// Nothing where all buffers match.
  std::optional<std::string> difference_of(const Invocation& actual) const;
  /// The buffer, if any, in which `actual` differs only by writing what the reference left alone.
  std::optional<std::string> left_unwritten(const Invocation& actual) const;
  /// Whether `actual` has the same bits in each element that the reference changed.
  bool repeats_changes(const Invocation& actual) const;

 private:
  struct Result {
    /// Whether the number at `index` of `after` is no longer what the buffer began with.
    bool is_changed(const Tensor& after, std::size_t index) const;
    /// Of the finite numbers that the reference changed; nothing if there is none.
    std::optional<double> typical_size() const;

    std::string name;
    Tensor numbers;
    const Tensor* before;  // null for `poison`
    bool is_scratch;
    bool has_changes = false;
    bool has_finite_changes = false;
    Tolerance tolerance;
  };

  std::vector<Result> results_;
};

}  // namespace kbuild::tool
