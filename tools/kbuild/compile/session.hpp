#pragma once

#include <chrono>
#include <string>

#include "cache/snapshot.hpp"
#include "cache/store.hpp"
#include "plan/mounts.hpp"
#include "scan/includes.hpp"
#include "support/console.hpp"
#include "support/process.hpp"
#include "support/scheduler.hpp"
#include "support/trace.hpp"

namespace kbuild::tool {

/// What one run of the tool shares among its phases. Nothing is started or written until it is
/// needed, so a build that finds everything cached starts no process.
class Session {
 public:
  Session(const CacheSettings& cache, unsigned jobs, std::chrono::seconds timeout);

  /// Takes the plan, whose `cuda_version` it fills in, and gives what the toolkit supports.
  Expected<ToolkitFacts> adopt(Plan plan);
  void set_images(std::vector<artifacts::Arch> images) { plan_.images = std::move(images); }

  const Plan& plan() const { return plan_; }
  const Mounts& mounts(const Source& source);

  /// A key with the fields that every cached result has: kbuild itself and the toolkit.
  Key key(const char* kind) const;
  /// Those, and what a compiler is told.
  Key compiler_key(const char* kind, const Source& source);

  /// The folder of links in which compilers see a source; see Mounts.
  Expected<std::string> view(const Source& source);
  /// A path that nothing else uses, and that ends with the session.
  Expected<std::string> scratch_path();
  /// A toolkit program, with an environment that holds no flags.
  Command command(std::vector<std::string> arguments, std::string folder) const;

  Trace trace;
  Console console;
  Snapshot snapshot;
  FactsCache facts;
  Supervisor supervisor;
  Store store;
  Scheduler scheduler;

 private:
  Plan plan_;
  Hash tool_;
  std::string toolkit_;
  std::string host_compiler_;
  Lazy<WorkFolder> scratch_;
  std::atomic<unsigned> scratch_names_ = 0;
  Memo<std::optional<Mounts>> mounts_;
  SharedMap<Lazy<std::string>> views_;
};

}  // namespace kbuild::tool
