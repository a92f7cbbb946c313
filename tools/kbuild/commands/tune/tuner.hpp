#pragma once

#include "commands/tune/size_check.hpp"
#include "commands/tune/trial_runner.hpp"
#include "support/console.hpp"

namespace kbuild::tool {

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
  /// The shapes at which some variant has yet to be measured. Those to probe around come first.
  Expected<std::vector<std::size_t>> plan();
  llvm::Error measure(std::size_t shape);
  /// Until then, a time in the table could make a wrong variant the choice.
  bool has_probed() const { return probed_shapes_.empty(); }

  /// By shape: the variant that the family chose before this tuning, where that is known.
  const std::map<std::size_t, std::string>& earlier_choices() const { return earlier_choices_; }

 private:
  void update_rows();
  void add_column(const CallWords& call);
  void choose_probed_shapes(const std::vector<std::size_t>& open);
  /// `rows` are the entrants' places among the rivals.
  Expected<TrialRunner::Results> run(Trial trial, const std::vector<std::size_t>& rows);
  std::string doubt_in(const TrialRunner::Results& results,
                       const std::vector<std::size_t>& rows) const;
  llvm::Error time_at(std::size_t shape);
  Expected<ProbeOutcome> probe(const CallWords& call);

  const Settings& settings_;
  TrialRunner& runner_;
  Console& console_;
  const Rivals& rivals_;  // they have the table's first rows
  TuningTable& table_;
  std::map<std::size_t, std::string> earlier_choices_;
  std::map<std::size_t, SizeCheck::Reach> probed_shapes_;  // those that are still to do
};

}  // namespace kbuild::tool
