#pragma once

#include <optional>
#include <string>
#include <vector>

namespace kbuild::tool {

/// What `nvcc --dryrun` prints, for any command line: the variables that nvcc would set, and the
/// commands that it would hand to a shell.
struct DryRun {
  struct Command {
    /// Removes a flag and gives its value, if it is there. With `value`, only that one counts.
    std::optional<std::string> take(std::string_view flag, std::string_view value = {});

    /// The first is the program's absolute path, if that was found.
    std::vector<std::string> arguments;
    /// It means something else without a shell, or its program was not found.
    bool needs_shell = false;
  };

  static DryRun parse(std::string_view output);

  std::vector<std::string> environment;  ///< `NAME=value`, in order
  std::vector<Command> commands;
  std::string warnings;  ///< nvcc's own, about its flags

  /// The nvcc that printed it, whatever link or script started that.
  std::string nvcc() const;
};

/// The last value that a list of `NAME=value` gives a name.
std::string value_in(const std::vector<std::string>& environment, std::string_view name);

}  // namespace kbuild::tool
