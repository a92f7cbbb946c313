#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/context.hpp"
#include "backend/nvcc/host_compiler.hpp"
#include "toolchain/dry_run.hpp"

namespace kbuild::tool::nvcc {

/// The two programs that nvcc runs to make PTX, as `nvcc --dryrun` prints them, without their
/// files. Running them ourselves lets us slice the text that passes between them.
struct Commands {
  /// Gives nothing for a plan with any part that is not understood.
  static std::optional<Commands> of(DryRun plan);

  /// Stands in `preprocessor` where the user's definitions and include folders belong.
  static constexpr std::string_view users_flags = "@kbuild.flags";
  /// What nvcc includes before every source. It is taken out of `preprocessor`.
  static constexpr std::string_view implicit_header = "cuda_runtime.h";
  static constexpr std::string_view source_name = "kbuild.cu";
  static constexpr const char* libdevice_variable = "NVVMIR_LIBRARY_DIR";

  std::vector<std::string> environment;  ///< `NAME=value`
  std::vector<std::string> preprocessor;
  std::vector<std::string> compiler;  ///< cicc
  std::string warnings;               ///< nvcc's own, about its flags

  /// The math library, which cicc reads.
  std::string libdevice() const {
    return value_in(environment, libdevice_variable) + "/libdevice.10.bc";
  }
  static void fields(auto& self, auto& visit) {
    visit(self.environment, self.preprocessor, self.compiler, self.warnings);
  }
};

/// How to compile for one architecture.
struct Toolchain {
  static Expected<Toolchain> find(const Context& context, const HostCompiler& host,
                                  artifacts::Arch target);

  artifacts::Arch target;
  std::optional<Commands> commands;  ///< without them, nvcc itself has to be run
  Hash preprocessor;                 ///< the contents of its programs
  Hash compiler;
  std::vector<std::string> programs;  ///< the paths of both
  HostCompiler host;
};

/// nvcc, and its flags for a phase such as `-ptx`. The user's definitions and folders are not among
/// them.
std::vector<std::string> nvcc_arguments(const Plan& plan, artifacts::Arch target,
                                        const char* phase);

/// Those, for the preprocessor.
std::vector<std::string> preprocessor_flags(const Plan& plan, const View& view);

}  // namespace kbuild::tool::nvcc
