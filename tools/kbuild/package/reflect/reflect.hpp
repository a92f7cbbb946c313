#pragma once

#include <vector>

#include "backend/compiler.hpp"
#include "backend/diagnostics.hpp"
#include "package/reflect/definitions.hpp"

namespace kbuild::tool {

/// A kernel as one architecture's PTX has it.
struct FoundKernel {
  std::size_t symbol;
  artifacts::TermPtr name;  ///< null where the symbol is beyond our reader
  std::vector<ParamType> types;
  std::vector<Annotation> annotations;
  Heading heading;  ///< with a parameter for each of `types`
  KernelTypes structs;
};

struct Reflection {
  std::vector<FoundKernel> kernels;
  std::vector<Diagnostic> errors;
};

/// Finds the user's kernels, and their types: from annotations, else from their symbols, else from
/// a probe. Then their parameters' names and their structs.
Expected<Reflection> reflect(const Compilation& compilation, Translation& translation);

}  // namespace kbuild::tool
