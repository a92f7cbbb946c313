#pragma once

#include <string>
#include <vector>

#include "compile/compiler.hpp"
#include "compile/diagnostics.hpp"
#include "reflect/records.hpp"

namespace kbuild::tool {

/// A kernel as one architecture's PTX has it.
struct FoundKernel {
  std::size_t symbol;
  artifacts::TermPtr name;  ///< null where the symbol is beyond our reader
  std::vector<ParamType> types;
  std::vector<Annotation> annotations;
};

struct Reflection {
  std::vector<FoundKernel> kernels;
  std::vector<Diagnostic> errors;
};

/// Finds the user's kernels, and their types: from annotations, else from their symbols, else from
/// a probe.
Expected<Reflection> reflect(const Compilation& compilation, Translation& translation);

}  // namespace kbuild::tool
