#pragma once

#include <string>
#include <vector>

#include "backend/compiler.hpp"
#include "backend/nvcc/commands.hpp"

namespace kbuild::tool::nvcc {

struct Preprocessed {
  bool succeeded = false;
  std::string log;
  std::string text;
  std::vector<std::string> files_read;  ///< view paths, without kbuild's own scratch files
  SearchList search;
};

/// Runs the host's preprocessor as nvcc would, in a root's view. A run adds to `sources` what it
/// read, and every place where a file would have changed that.
struct Preprocessor {
  /// A command, to run in the view.
  struct Run {
    std::vector<std::string> arguments;
    std::string main_file;
    std::string output;
  };

  /// The source as the main file, after what nvcc and `-include` put before it.
  Expected<Preprocessed> run_source(const Job& job, Reads& reads) const;
  /// The definitions of the macros at the source's end.
  Expected<Preprocessed> macros_after(const Job& job) const;
  /// `stem` names a file for the text in the view, and so must not be in use.
  Expected<Preprocessed> run_text(const std::string& stem, std::string_view text,
                                  std::vector<std::string> flags, Reads& reads) const;

  /// nvcc itself, up to a phase such as `-ptx`. `after` is text to follow the source.
  Expected<Run> nvcc_run(const Job& job, const char* phase, const std::string& after,
                         const std::vector<std::string>& host_flags = {}) const;
  /// The flags that include what comes before every source.
  std::vector<std::string> start_flags() const;
  /// The view path of the file whose `__FILE__` is this.
  std::string view_path_of(const std::string& file) const;

  const Context& context;
  const Toolchain& toolchain;
  const View& view;
};

/// A name for a job's files that is the same in every build.
std::string stem_of(const Job& job);

}  // namespace kbuild::tool::nvcc
