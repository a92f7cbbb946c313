#pragma once

#include "artifacts/container.hpp"
#include "support/console.hpp"
#include "tune/calls.hpp"
#include "tune/trial_runner.hpp"

namespace kbuild::tool {

/// The variants that share a selection, in the order of the source.
using Rivals = std::vector<const artifacts::Container*>;

Signature signature_of(const artifacts::Container& artifact);

/// Fails as the first variant would, where none takes the call. It needs no GPU.
llvm::Error check_call(const Rivals& rivals, const CallWords& call);

/// Brings one table up to date.
class Tuner {
 public:
  struct Settings {
    TrialRules rules;
    bool measures_again = false;
    bool has_all_variants = false;  ///< so the rows of any others can go
  };

  /// All of `rivals` must run on the table's GPU.
  Tuner(const Settings& settings, TrialRunner& runner, Console& console, const Rivals& rivals,
        TuningTable& table);

  /// Gives the table a column for each call that is new, and a row for each variant.
  void add(const std::vector<CallWords>& calls);
  /// The shapes at which some variant has yet to be measured.
  std::vector<std::size_t> open_shapes() const;
  llvm::Error measure(std::size_t shape);

  /// By shape: the variant that the family chose before this tuning, where that is known.
  const std::map<std::size_t, std::string>& earlier_choices() const { return earlier_choices_; }

 private:
  void update_rows();
  void add_column(const CallWords& call);
  llvm::Error refuse_doubtful(const TrialRunner::Results& results,
                              const std::vector<std::size_t>& rows) const;

  const Settings& settings_;
  TrialRunner& runner_;
  Console& console_;
  const Rivals& rivals_;  // they have the table's first rows
  TuningTable& table_;
  std::map<std::size_t, std::string> earlier_choices_;
};

}  // namespace kbuild::tool
