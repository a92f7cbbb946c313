#pragma once

// What a preprocessor looked for, from its own output. With `-dI` it prints each `#include` that it
// carries out, with the name as macros have made it, also where it then skips the header. Its line
// markers show which file that stood in, and which file it entered. A depfile shows only the last.

#include <set>
#include <string>
#include <string_view>

#include "backend/compiler.hpp"
#include "backend/nvcc/host_compiler.hpp"

namespace kbuild::tool::nvcc {

struct Lookups {
  /// These have a preprocessor tell the headers that it looks for, and the folders that it looks
  /// in.
  static const std::vector<std::string>& telling_flags();
  /// Blanks the `#include` lines, which leaves the text that `-E` alone gives.
  /// In a view, files whose names begin with `kbuild_` are kbuild's own.
  static Lookups take_from(std::string& text, const std::string& main_file, bool is_in_view = true);

  struct File {
    std::string path;
    bool is_system = false;
    bool is_named = true;  ///< false where a flag had it read, and no directive

    friend auto operator<=>(const File&, const File&) = default;
  };

  std::vector<File> files_read;  ///< in the order of their first reading, without kbuild's own
  std::set<std::string> names;   ///< that were looked for along the search list
  /// A folder and a name, for `#include "name"`.
  std::set<std::pair<std::string, std::string>> names_beside;
  bool has_markers = false;  ///< without them, as under `-P`, the rest is unknown
};

/// Adds to `sources` every file that could change what the preprocessor gave, and any cause for
/// doubt.
void record_lookups(const Lookups& lookups, const SearchList& search, const Context& context,
                    const View& view, Reads& reads);
/// The part of that which only a file's own text shows: the headers that it tests for.
void record_tests(const std::string& path, const FileFacts& facts, const SearchList& search,
                  InputRecorder& files);

/// The size of the first line of preprocessed text. A raw string does not end a line, since its own
/// lines could pass for directives.
std::size_t line_size(std::string_view all);

}  // namespace kbuild::tool::nvcc
