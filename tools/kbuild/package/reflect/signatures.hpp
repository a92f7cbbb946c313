#pragma once

#include <optional>
#include <string>
#include <vector>

#include "package/reflect/reflect.hpp"

namespace kbuild::tool {

/// One architecture's view of a source.
struct ReflectedTarget {
  artifacts::Arch arch;
  ptx::Module module;
  std::vector<FoundKernel> kernels;
};

/// What becomes one artifact.
struct NamedKernel {
  std::string function;        ///< the `fn` of `pkg::mod::fn`
  std::string declaration;     ///< for messages
  artifacts::KernelInfo info;  ///< its contract, parameters and what those need
  std::size_t kernel;          ///< two annotations may name the same one
};

struct Signatures {
  std::vector<NamedKernel> named;  ///< sorted by name
  /// For each kernel, its symbol in each target.
  std::vector<std::vector<std::optional<std::size_t>>> symbols;
  std::vector<Diagnostic> errors;
  std::vector<Diagnostic> notes;
};

/// Matches the kernels of all targets, names them, and checks their signatures and contracts.
Signatures settle_signatures(const std::vector<ReflectedTarget>& targets);

}  // namespace kbuild::tool
