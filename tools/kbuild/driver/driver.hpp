#pragma once

#include <chrono>
#include <string>

#include "cache/store.hpp"
#include "plan/plan.hpp"

namespace kbuild::tool {

/// How a build is carried out. Nothing here changes an artifact's bytes.
struct BuildSettings {
  std::string out_dir;
  std::string archs;  ///< as given; empty for the default
  CacheSettings cache;
  unsigned jobs = 1;
  std::chrono::seconds timeout{};
  bool prune = false;
  bool explain = false;
  std::string trace_file;
  std::string depfile;
  std::string stamp;
  std::string rebuild_command;  ///< for failure reports
};

/// Gives whether every source was built. What went wrong with the others has been shown.
Expected<bool> build(Plan plan, const BuildSettings& settings);

}  // namespace kbuild::tool
