#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "artifacts/arch.hpp"
#include "support/process.hpp"

namespace kbuild::tool {

/// The parts of a CUDA toolkit. Only ptxas and the headers must be there; the rest may be empty.
struct Toolkit {
  /// Looks in `cuda_path` alone if that is given; else in CUDA_HOME, CUDA_PATH, among pip's
  /// packages, beside the nvcc on PATH, and in the usual places. System, conda and pip layouts all
  /// work.
  static Expected<Toolkit> find(const std::string& cuda_path);

  std::string root;
  std::string nvcc, ptxas, nvlink, nvrtc, nvrtc_builtins, device_runtime;
  std::vector<std::string> include_dirs;
  std::string cccl_dir;     ///< where CCCL's headers are apart from the rest
  std::string passed_over;  ///< a warning, where the environment names a folder without a toolkit
  std::string mismatch;     ///< a sentence, where pip has left packages of different releases
};

/// What ptxas says of itself.
struct ToolkitFacts {
  static Expected<ToolkitFacts> ask(const Toolkit& toolkit, Supervisor& supervisor);

  std::uint32_t version = 0;  ///< 13000 is 13.0
  std::vector<artifacts::Arch> archs;
  std::string banner;
  /// It is ptxas itself. A wrapper may run another one next time, so its answer is not kept.
  bool succeeded = false;

  static void fields(auto& self, auto& visit) {
    visit(self.version, self.archs, self.banner, self.succeeded);
  }
};

/// The program that nvcc preprocesses with; empty if there is none. `ccbin` may be empty.
std::string find_host_compiler(const std::string& ccbin);

/// The cubin targets of the visible GPUs.
std::vector<artifacts::Arch> visible_archs();

}  // namespace kbuild::tool
