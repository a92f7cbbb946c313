#pragma once

// A trial checks and times a family's variants on one call. It runs in a worker process, because a
// kernel that faults ruins its process's context, and one that hangs can only be killed.

#include <optional>

#include "package/tuning/tuning_file.hpp"
#include "support/process.hpp"

namespace kbuild::tool {

/// How results are compared and times taken.
struct TrialRules {
  std::string reference;  ///< an artifact's bytes; without it, the first variant that runs
  std::vector<std::string> scratch;
  std::optional<std::uint64_t> relative_bits;  ///< of a double
  std::optional<std::uint64_t> absolute_bits;
  bool is_cold = false;

  static void fields(auto& self, auto& visit) {
    visit(self.reference, self.scratch, self.relative_bits, self.absolute_bits, self.is_cold);
  }
};

struct Trial {
  struct Entrant {
    std::string artifact;
    bool needs_check = false;
    bool needs_time = false;

    static void fields(auto& self, auto& visit) {
      visit(self.artifact, self.needs_check, self.needs_time);
    }
  };

  TrialRules rules;
  CallWords words;
  std::vector<Entrant> entrants;  ///< in the order of the source
  bool is_probe = false;          ///< kbuild chose its sizes, to check the variants alone

  static void fields(auto& self, auto& visit) {
    visit(self.rules, self.words, self.entrants, self.is_probe);
  }
};

struct TrialEvent {
  enum class Kind : std::uint8_t {
    ready,    ///< the first; `text` is the GPU's name, and `entrant` its capability
    running,  ///< until the next event, a fault or a hang is this entrant's
    has_run,
    is_reference,
    is_right,
    is_wrong,     ///< its result differs from the reference's
    is_harmful,   ///< it wrote outside its buffers
    has_faulted,  ///< the worker ends
    does_not_fit,
    is_chosen,  ///< by the family as it stands
    timed,
    is_doubtful,  ///< the call cannot tell right variants from wrong ones; `finished` follows
    finished,
    failed,  ///< for a reason that is no variant's fault
    last = failed
  };
  /// As `entrant`, this stands for `TrialRules::reference`.
  static constexpr std::uint32_t given_reference = UINT32_MAX;

  Kind kind = Kind::failed;
  std::uint32_t entrant = 0;
  std::string text;
  TuningCell time;

  static void fields(auto& self, auto& visit) {
    visit(self.kind, self.entrant, self.text, self.time);
  }
};

inline constexpr std::string_view trial_worker_command = "--internal-trial";

/// The worker's `main`.
int run_trial_worker(int device);

}  // namespace kbuild::tool
