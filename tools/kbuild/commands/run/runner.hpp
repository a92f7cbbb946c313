#pragma once

// One `kbuild run`, once its options are read.

#include "commands/run/report.hpp"
#include "support/error.hpp"

namespace kbuild::tool {

struct RunRequest {
  std::string artifact;
  std::vector<std::string> words;
  std::string saved_call;  ///< its folder; may be empty, as may `against`
  std::string against;
  LaunchOptions launch;
  std::vector<std::string> saves, expects;  ///< each as `NAME=FILE`
  std::optional<Tolerance> tolerance;
  int repeat = 1;
  bool is_timed = false;
  bool is_dry = false;
  std::uint64_t seed = 0;
  int device = 0;
};

/// It also throws what the loader throws.
llvm::Error run_call(const RunRequest& request, RunReport& report);

}  // namespace kbuild::tool
