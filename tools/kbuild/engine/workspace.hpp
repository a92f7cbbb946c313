#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "engine/memory_budget.hpp"
#include "engine/program_run.hpp"
#include "support/machine.hpp"
#include "support/memo.hpp"
#include "support/process.hpp"

namespace kbuild::tool {

/// Where the toolkit's programs run. Nothing is started or written until it is needed, so a build
/// that finds everything cached starts no process.
class Workspace {
 public:
  explicit Workspace(Supervisor& supervisor)
      : supervisor_(supervisor), memory_(available_memory()) {}
  /// Shares the machine's memory with other processes. What is free differs between their starts,
  /// so all go by what is installed, and leave a part to the rest of the system.
  Workspace(Supervisor& supervisor, std::string slots)
      : supervisor_(supervisor), memory_(installed_memory() / 5 * 4, std::move(slots)) {}

  /// The folder of links in which compilers see a source; see View.
  Expected<std::string> folder_of(const View& view);
  /// A path that nothing else uses, and that ends with the workspace.
  Expected<std::string> scratch_path();
  /// The same for a file's name in a view.
  std::string scratch_name() { return cat("kbuild_", ++names_); }

  /// In an environment that holds no flags. `environment` has further `NAME=value` settings.
  /// It waits until `expected_bytes` of memory are free. If the system kills it all the same, it is
  /// run again with fewer programs beside it, and at last alone.
  Expected<Exit> run(std::vector<std::string> arguments, const std::string& folder,
                     const std::vector<std::string>& environment = {},
                     std::uint64_t expected_bytes = ProgramRun::least_bytes);

  /// The same in the user's own environment.
  Expected<Exit> run(const Command& command, std::uint64_t expected_bytes);
  Expected<ProgramOutput> run(const ProgramRun& program, std::uint64_t expected_bytes);

  /// What every program's environment gains.
  static std::vector<std::string> fixed_environment();

  MemoryBudget& memory() { return memory_; }
  Supervisor& supervisor() const { return supervisor_; }

 private:
  Supervisor& supervisor_;
  MemoryBudget memory_;
  Lazy<WorkFolder> scratch_;
  std::atomic<unsigned> names_ = 0;
  SharedMap<Lazy<std::string>> folders_;
};

/// What nvcc and the host compiler read from the environment, beyond what becomes flags.
std::vector<std::string> compiler_environment();

/// Writes a file for a program to read.
llvm::Error write_scratch(const std::string& path, std::string_view bytes);
/// Reads a file that a program wrote, and removes it.
Expected<std::string> take_file(const std::string& path);

}  // namespace kbuild::tool
