#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "artifacts/arch.hpp"
#include "plan/flags.hpp"
#include "plan/sources.hpp"
#include "plan/toolkit.hpp"

namespace kbuild::tool {

enum class Backend : std::uint8_t { nvrtc, nvcc, last = nvcc };

inline const char* backend_name(Backend backend) {
  return backend == Backend::nvrtc ? "nvrtc" : "nvcc";
}

/// `--export 'name=kernel<args>'`.
struct Export {
  std::string name;  ///< may be empty
  std::string kernel;
};

/// Everything that decides what a build makes.
struct Plan {
  std::string package;
  std::vector<Source> sources;
  std::vector<artifacts::Arch> images;  ///< best first
  Flags flags;
  std::optional<Backend> backend;  ///< none is `auto`
  std::vector<Export> exports;
  std::vector<std::string> only;
  Toolkit toolkit;
  std::uint32_t cuda_version = 0;
  std::string host_compiler;

  /// The architectures to compile for, as PTX targets: one serves a cubin and a PTX image.
  std::vector<artifacts::Arch> targets() const;
  /// Whether `--only` lets a kernel be built.
  bool selects(const Source& source, const std::string& function) const;
};

}  // namespace kbuild::tool
