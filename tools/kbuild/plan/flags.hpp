#pragma once

#include <string>
#include <vector>

#include "support/error.hpp"

namespace kbuild::tool {

/// nvcc's flags, sorted out by who needs them.
struct Flags {
  /// Also reads what nvcc and the host compiler would take from the environment.
  static Expected<Flags> parse(const std::vector<std::string>& arguments);

  /// What children must not read again, and `parse` has taken in.
  static std::vector<std::string> absorbed_variables();

  std::vector<std::string> include_dirs;         ///< absolute
  std::vector<std::string> system_include_dirs;  ///< absolute
  std::vector<std::string> pre_includes;         ///< absolute, or a name to look up
  std::vector<std::string> macros;               ///< `-DX=Y` and `-UX`, in order
  std::vector<std::string> nvcc;
  std::vector<std::string> portable;  ///< those of `nvcc` that any back end knows
  std::vector<std::string> ptxas;
  std::vector<std::string> nvlink;
  std::string ccbin;
  std::string nvcc_only;  ///< the first flag that no other back end has anything like
  bool line_info = false;
  bool debug = false;
  bool optimizes_debug = false;  ///< -dopt, which leaves ptxas only the lines of -G
  bool relocatable = false;
  bool relaxed_constexpr = false;
  bool warnings_are_errors = false;

  /// `ptxas`, after what debugging asks of it.
  std::vector<std::string> for_ptxas() const;
  /// Those of them that bear on the code, for the driver's JIT.
  std::string for_jit() const;
  /// Whether the code will hold the files' real paths.
  bool records_paths() const { return line_info || debug; }
  /// Whether a source's kernels must stay in one unit.
  bool keeps_whole() const { return debug || relocatable; }
};

}  // namespace kbuild::tool
