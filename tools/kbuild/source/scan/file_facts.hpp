#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/inputs.hpp"

namespace kbuild::tool {

/// A header that a file names, under whatever condition.
struct HeaderUse {
  std::string name;
  bool quoted = false;
  bool only_tested = false;  ///< by __has_include
  bool next = false;         ///< #include_next
  std::size_t begin = 0;     ///< the offset of its directive's `#`
  std::size_t end = 0;       ///< and of the line after
};

/// What a file's directives show, with no macro expanded and every branch taken.
struct FileFacts {
  /// For the user's files.
  static FileFacts of(std::string_view text);
  /// For `-D` flags.
  static FileFacts of_definitions(const std::vector<std::string>& flags);
  /// For the toolkit's and the system's: only `headers`, found quickly, and perhaps too many.
  static FileFacts headers_of(std::string_view text);

  /// A directive before any code, pragma or message, if any conditional around it ends there too.
  struct Leading {
    std::size_t begin = 0;
    std::size_t end = 0;
    std::optional<std::size_t> header;  ///< in `headers`
    bool is_conditional = false;  ///< it opens a conditional, or stands in one and does not end it
  };

  std::vector<HeaderUse> headers;
  std::vector<Leading> leading;
  bool computes_include = false;  ///< `#include MACRO`
  /// It may look for a file that is not among `headers`, as `__has_include(MACRO)` does.
  bool hides_lookup = false;
  /// A test's header name passes through a macro, where its words may be replaced.
  bool tests_through_macro = false;
  bool tells_time = false;
  bool asks_for_main_file = false;  ///< by `__INCLUDE_LEVEL__` or `__BASE_FILE__`
  bool is_once = false;             ///< it has `#pragma once`, outside any conditional
};

/// Whether a text may say `#pragma once`, in any form and under any condition.
bool may_be_once(std::string_view text);

/// Each file's facts, worked out once for a build.
class FactsCache {
 public:
  const FileFacts& get(const Snapshot::File& file, bool is_users);
  /// Whether a library's file may have any fact that a preprocessor's output does not show.
  bool may_hide_any(const Snapshot::File& file);

 private:
  Memo<FileFacts> facts_;
  Memo<bool> hiding_;
};

struct FoundHeader {
  std::string path;  ///< a view path
  const Snapshot::File* file;
  bool is_beside = false;  ///< the file that includes it
};

/// Looks for a header as a preprocessor would, short of the system's folders, and records where.
std::optional<FoundHeader> find_header(const HeaderUse& header, const std::string& includer,
                                       const View& view, InputRecorder& inputs);

}  // namespace kbuild::tool
