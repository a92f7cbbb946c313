#pragma once

// Finds the kernels in whatever a build has made.

#include <memory>

#include "artifacts/container.hpp"
#include "commands/diff/machine_code.hpp"

namespace kbuild::tool {

/// A kernel, for one architecture.
struct BuiltKernel {
  std::string name;        ///< as C++ has it, with its template's arguments
  std::string parameters;  ///< as far as its symbol tells them
  artifacts::Arch arch;
  KernelCode code;
  std::shared_ptr<const artifacts::Container> artifact;  ///< without its unit; null for nvcc's
  std::shared_ptr<const std::string> cubin;              ///< null unless it was asked for
};

/// `path` is an artifact, a pack or a folder of artifacts; or a cubin, a fatbin, an object, an
/// archive, a library or a program; or a folder with such files below it. PTX counts only for an
/// architecture that has no cubin. The cubins are kept of kernels whose names contain `wanted`,
/// unless that is empty.
Expected<std::vector<BuiltKernel>> kernels_built_in(const std::string& path,
                                                    const std::string& wanted);

}  // namespace kbuild::tool
