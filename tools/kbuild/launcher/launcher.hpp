#pragma once

// `kbuild nvcc ...` writes what nvcc would have written. It takes the first of these that it can:
//
//   a hit         the cache has the whole result, and no file that it depends on has changed
//   slices        only the kernels that an edit reaches are compiled; see slices.hpp
//   whole steps   nvcc's own commands are run, each as a cached step
//   nvcc itself   for all that kbuild does not understand, and after any fault of its own

#include <optional>
#include <string>
#include <vector>

#include "engine/remote/protocol.hpp"
#include "engine/store.hpp"

namespace kbuild::tool::launcher {

struct Settings {
  CacheSettings cache;
  unsigned jobs = 1;
  std::optional<remote::Server> server;
  unsigned remote_jobs = 1;
  bool explain = false;
  std::string trace_file;
};

/// Gives nvcc's exit status, or nothing where nvcc itself must be run.
std::optional<int> launch(const std::string& nvcc, const std::vector<std::string>& words,
                          const Settings& settings);

}  // namespace kbuild::tool::launcher
