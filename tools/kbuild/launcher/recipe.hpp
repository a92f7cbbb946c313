#pragma once

// What nvcc would do for `nvcc -c a.cu`, as a list of stages that hand files to one another:
//
//   preprocess -> front end (cudafe++) ------------------> host compiler -> a.o
//   preprocess -> cicc -> ptxas -> fatbinary -> fatbin.c ----^
//                   \-> the launch stubs --------------------^
//
// The second line is there once for each architecture, up to fatbinary.

#include <map>
#include <string>
#include <vector>

#include "backend/context.hpp"
#include "launcher/host_flags.hpp"
#include "launcher/request.hpp"

namespace kbuild::tool::launcher {

/// The files that stages hand on, by name.
using Files = std::map<std::string, std::string>;

struct Stage {
  enum class Role : std::uint8_t { preprocess, front_end, cicc, ptxas, fatbinary, host_compiler };

  /// Every name of such a file begins with this. As an argument, it follows `./`.
  static constexpr std::string_view name_start = "tmpxft-";

  /// The word after a flag; empty if it is not there.
  std::string value_of(std::string_view flag) const;
  /// Its arguments, for a run in another folder than the one with its files.
  std::vector<std::string> arguments_for(const std::string& folder) const;

  Role role;
  std::vector<std::string> arguments;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;  ///< those that anything needs
};

struct Recipe {
  /// Asks nvcc. The error says why only nvcc itself can follow its plan.
  static Expected<Recipe> of(const Context& context, const std::string& nvcc,
                             const std::vector<std::string>& words, const Request& request);
  /// From what `--dryrun` prints, with the names of `Stage`.
  static Expected<Recipe> parse(std::string_view plan);

  /// What the last stage writes, in place of `output`.
  static constexpr const char* result_name = "tmpxft-result";

  std::vector<const Stage*> all(Stage::Role role) const;
  /// Null if there is none.
  const Stage* first(Stage::Role role) const;
  /// Whether device code has line or debug information, and so its sources' paths and times.
  bool has_lines() const;

  std::vector<std::string> environment;
  std::string warnings;  ///< nvcc's own
  std::vector<Stage> stages;
  std::string source, output;
  std::string depfile;  ///< may be empty
  HostFlags host_flags;
};

}  // namespace kbuild::tool::launcher
