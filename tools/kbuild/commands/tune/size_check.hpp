#pragma once

// A tuned variant is chosen for sizes that were never tuned. So it is also checked at *probes*:
// calls like a tuned one, with sizes that its contract accepts and that kernels often get wrong.

#include <map>
#include <set>

#include "commands/tune/calls.hpp"

namespace kbuild::tool {

/// The integers that the contract reads in an extent or in its grid, by their paths.
std::vector<std::string> size_parameters(const Signature& signature);

/// What became of the variants at one probe.
struct ProbeOutcome {
  std::string doubt;                          ///< why none can be judged, if so
  std::map<std::size_t, std::string> faults;  ///< of each rival that ran; empty for a right one
};

class SizeCheck {
 public:
  /// Ragged sizes are those just beside the tuned ones. The rest are tiny, or just past a tile.
  enum class Reach : std::uint8_t { ragged, all };
  /// Runs the rivals that take the call and are not rejected.
  using Runner = llvm::function_ref<Expected<ProbeOutcome>(const CallWords&)>;

  /// `rows` are those of the rivals, and get the rejections. `base` is a tuned call.
  SizeCheck(const Rivals& rivals, std::span<TuningRow> rows, const CallWords& base, Runner runner);

  /// Fails where a probe cannot be judged, as when every variant goes wrong.
  llvm::Error run(Reach reach);

 private:
  using Sizes = std::set<std::int64_t>;

  std::int64_t base_of(const std::string& name) const;
  CallWords with_size(const std::string& name, std::int64_t size) const;
  bool is_affordable(const artifacts::Container& variant, const CallWords& call) const;
  static Sizes steps_for(const artifacts::Container& variant);
  std::vector<std::int64_t> probes_along(const std::string& name, Reach reach) const;
  std::set<CallWords> probes_along_all() const;
  Expected<const ProbeOutcome*> outcome_at(const CallWords& call);
  /// `name` is the size in which the call differs from the base, or one of them.
  llvm::Error judge(const CallWords& call, const std::string& name);
  /// A condition that the base meets and `failed` does not. No `rival` stands for the whole family.
  Expected<std::string> exclusion(const CallWords& failed, const std::string& name,
                                  std::optional<std::size_t> rival);

  const Rivals& rivals_;
  std::span<TuningRow> rows_;
  const CallWords& base_;
  Runner runner_;
  Signature signature_;
  std::vector<std::string> names_;
  bool may_grow_ = true;            // the contract says how each buffer grows with the sizes
  bool has_given_indices_ = false;  // which may suit no other sizes
  std::map<CallWords, ProbeOutcome> outcomes_;
  std::map<std::string, Sizes> judged_;  // by name: the sizes of the probes so far
};

}  // namespace kbuild::tool
