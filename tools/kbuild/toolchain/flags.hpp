#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/view.hpp"
#include "toolchain/named_paths.hpp"
#include "toolchain/nvcc_arguments.hpp"

namespace kbuild::tool {

/// nvcc's flags, sorted out by who needs them.
struct Flags {
  enum class Origin : std::uint8_t {
    option,   ///< kbuild's own -I, -D and -U, whose values are never lists
    nvcc,     ///< given as nvcc would get them
    project,  ///< meant for all of a project's code, so those that do not fit kernels are left out
  };
  struct List {
    Origin origin;
    std::vector<std::string> arguments;
  };

  /// Also reads what nvcc and the host compiler would take from the environment.
  static Expected<Flags> parse(std::vector<List> lists);

  std::vector<std::string> include_dirs;         ///< absolute
  std::vector<std::string> system_include_dirs;  ///< absolute
  /// From CPATH and CPLUS_INCLUDE_PATH, which come after the toolkit's folders of either kind.
  std::vector<std::string> environment_dirs, environment_system_dirs;
  std::vector<std::string> pre_includes;  ///< absolute, or a name to look up
  std::vector<std::string> macros;        ///< `-DX=Y` and `-UX`, in order
  std::vector<std::string> nvcc;
  std::vector<std::string> portable;  ///< those of `nvcc` that any back end knows
  std::vector<std::string> ptxas;     ///< in nvcc's order, in which a later one wins
  std::vector<std::string> nvlink;
  std::vector<std::string> library_dirs;  ///< absolute
  std::vector<std::string> libraries;     ///< as -l names them
  std::vector<std::string> entries;       ///< the symbols of the only kernels to build, if any
  std::vector<NvccArgument> project_archs;
  NamedPaths named;
  std::optional<View::StandIn> stand_in;  ///< with it come the loader's headers
  std::string ccbin;
  std::string ccbin_setting;  ///< the flag or the variable that gave it
  std::string keep_dir;       ///< absolute; empty without --keep
  std::string nvcc_only;      ///< the first flag that no other back end has anything like
  bool line_info = false;
  bool debug = false;
  bool relocatable = false;
  bool relaxed_constexpr = false;
  bool warnings_are_errors = false;

  /// Those of `ptxas` that bear on the code, for the driver's JIT.
  std::string for_jit() const;
  /// Whether the code will hold the files' real paths.
  bool records_paths() const { return line_info || debug; }
  /// Whether a source's kernels must stay in one unit.
  bool keeps_whole() const { return debug || relocatable; }
};

}  // namespace kbuild::tool
