#pragma once

#include <string>
#include <vector>

#include "compile/compiler.hpp"
#include "nvcc/commands.hpp"

namespace kbuild::tool::nvcc {

struct Preprocessed {
  bool succeeded = false;
  std::string log;
  std::string text;
  std::vector<std::string> files_read;   ///< view paths
  std::vector<std::string> search_dirs;  ///< the host compiler's own too
};

/// Runs the host's preprocessor as nvcc would, in a root's view.
struct Preprocessor {
  /// `stem` names its files in the view, and so must not be in use. With `is_start`, what nvcc
  /// includes unasked comes before the text.
  Expected<Preprocessed> run(const std::string& stem, std::string_view text, bool is_start,
                             const std::vector<std::string>& more_flags = {}) const;

  /// Adds what a run read, and each place where a new header would shadow one of those.
  void record(const Preprocessed& run, Sources& sources) const;

  const Context& context;
  const Toolchain& toolchain;
  const Mounts& mounts;
};

/// A name for a job's files that is the same in every build.
std::string stem_of(const Job& job);
/// The directives for the headers of `-include`.
std::string pre_includes(const Mounts& mounts);
/// A file that stands for a whole job.
std::string wrapper_text(const Job& job, const Mounts& mounts);

/// These make a preprocessor list the files that it reads, and the folders that it searches.
std::vector<std::string> listing_flags(const std::string& stem);
/// Reads those lists, of a run in `view`.
Expected<Preprocessed> read_listings(Exit exit, const std::string& view, const std::string& stem);

}  // namespace kbuild::tool::nvcc
