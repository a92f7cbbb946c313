#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/view.hpp"
#include "support/process.hpp"

namespace kbuild::tool {

/// A run of one of the toolkit's programs, in a folder of its own. Files have fixed names there,
/// since debug information records them.
struct ProgramRun {
  /// The memory that a compiler takes for a short text.
  static constexpr std::uint64_t least_bytes = std::uint64_t{128} << 20;

  struct Input {
    std::string name;
    std::string_view bytes;
  };
  /// A file of the toolkit's, whose folder the program finds in an environment variable.
  struct Library {
    std::string variable;
    std::string path;
  };

  std::vector<std::string> arguments;    ///< the first is the program's path
  std::vector<std::string> environment;  ///< nvcc's settings, which name places on this machine
  std::vector<Library> libraries;
  std::vector<Input> inputs;
  std::vector<std::string> outputs;
  std::uint32_t expected_milliseconds = 0;     ///< only to tell whether it is worth a trip alone
  std::uint64_t expected_bytes = least_bytes;  ///< of memory, until a run has shown how much
  bool reads_other_files = false;              ///< then it can run nowhere else, and is not shared
  const View* view = nullptr;                  ///< through which it finds those
};

struct ProgramOutput {
  bool succeeded = false;
  std::string log;
  std::string folder;              ///< the real path of where it ran
  std::vector<std::string> files;  ///< as `ProgramRun::outputs`, if it succeeded
  Demand demand;
  int status = 0;
};

}  // namespace kbuild::tool
