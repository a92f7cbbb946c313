#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "engine/remote/protocol.hpp"
#include "engine/store.hpp"
#include "support/names.hpp"
#include "toolchain/plan.hpp"

namespace kbuild::tool {

/// How a build is carried out. Nothing here changes an artifact's bytes.
struct BuildSettings {
  std::string out_dir;
  CacheSettings cache;
  unsigned jobs = 1;
  std::optional<remote::Server> server;
  unsigned remote_jobs = 1;
  std::chrono::seconds timeout{};
  bool prune = false;
  bool explain = false;
  std::string trace_file;
  std::string depfile;
  std::string stamp;
  std::string inputs_file;                   ///< gets a hash of all that was read
  std::vector<std::string> watched_files;    ///< besides the sources and what they include
  std::vector<std::string> watched_folders;  ///< that hold what `derive` writes
  std::vector<std::string> source_folders;   ///< those among the inputs
  /// Makes further files from these of the package's, while no other build can change them.
  std::function<llvm::Error(const NameSet& files)> derive;
  std::string rebuild_command;  ///< for failure reports
  /// For `kbuild run --watch`: the arguments to remember, and where to list the files that were
  /// read.
  std::vector<std::string> arguments;
  std::string reads_file;
};

/// Gives whether every source was built. What went wrong with the others has been shown.
Expected<bool> build(Plan plan, const BuildSettings& settings);

}  // namespace kbuild::tool
