#pragma once

#include <string>
#include <vector>

#include "toolchain/nvcc_arguments.hpp"

namespace kbuild::tool::launcher {

/// Whether it has nvcc stop at an object or at device code.
bool is_compiling_phase(const NvccArgument& argument);

/// What a command line of nvcc's asks for, beyond the commands that `--dryrun` shows.
struct Request {
  /// The error says why only nvcc itself can serve it.
  static Expected<Request> read(const std::vector<std::string>& words);

  /// With what options files and the environment add.
  std::vector<std::string> arguments;
  /// They are taken only if nvcc hands them to the host compiler.
  std::vector<std::string> unknown_flags;
  std::string source;
  std::string why_not_sliced;  ///< empty where the flags allow slices
  bool asks_for_gpu = false;   ///< `-arch=native`
  std::string threads;         ///< the value of `--threads`, if any

  // For a depfile.
  std::string target;
  bool lists_system_headers = false;
  bool adds_empty_rules = false;
};

}  // namespace kbuild::tool::launcher
