#pragma once

#include "commands/tune/trial.hpp"

namespace kbuild::tool {

/// The tool's end of trials. It starts another worker whenever a variant has ruined one.
class TrialRunner {
 public:
  struct Gpu {
    std::string name;
    int capability = 0;
  };
  struct Verdict {
    TuningCell cell;
    std::string reason;  ///< why it was rejected, or does not fit
    bool is_rejected = false;
    bool differs = false;  ///< it was rejected for its result
    bool is_right = false;
  };
  struct Results {
    std::vector<Verdict> verdicts;  ///< by entrant
    std::optional<std::size_t> reference;
    std::optional<std::size_t> chosen;
    std::string doubt;  ///< why the verdicts do not count, if so
  };

  /// A variant that keeps the GPU for longer than `patience` is taken to hang.
  TrialRunner(int device, std::chrono::seconds patience) : device_(device), patience_(patience) {}

  Expected<Gpu> gpu();
  Expected<Results> run(const Trial& trial);

 private:
  /// Gives false if it ended early, for the fault of an entrant that is now rejected.
  Expected<bool> attempt(const Trial& trial, Results& results);

  int device_;
  std::chrono::seconds patience_;
  Supervisor supervisor_;
  std::optional<Child> worker_;
  Gpu gpu_;
};

}  // namespace kbuild::tool
