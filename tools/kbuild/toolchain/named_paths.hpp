#pragma once

#include <string>
#include <vector>

#include "artifacts/hash.hpp"
#include "support/error.hpp"

namespace kbuild::tool {

/// The words that another program gets for the value of -Xptxas or the like.
std::vector<std::string> words_passed_on(std::string value);

/// The files and folders that flags name for other programs. Those run in another folder than the
/// user's, and what they read must be in the cache's keys and in the depfile.
class NamedPaths {
 public:
  /// The text of an options file.
  Expected<std::string> read_options(const std::string& path);

  /// Takes the value of -Xcompiler or the like, and gives the values to pass in its place.
  Expected<std::vector<std::string>> for_view(const std::string& value);
  /// The same for ptxas and nvlink, which see no view.
  Expected<std::vector<std::string>> for_assembler(std::vector<std::string> words);

  /// A view has a link of this name to each of `folders`.
  static std::string link_name(std::size_t index) { return cat('f', index); }

  std::vector<std::string> folders;  ///< absolute
  std::vector<std::string> files;    ///< absolute
  /// Of the files that the programs read for themselves.
  std::vector<artifacts::Hash> contents;

 private:
  std::string with_path_resolved(const std::string& word, bool in_view);

  bool path_is_next_ = false;
  int options_files_ = 0;
};

}  // namespace kbuild::tool
