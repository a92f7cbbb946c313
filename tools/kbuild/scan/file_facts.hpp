#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace kbuild::tool {

/// A header that a file names, under whatever condition.
struct HeaderUse {
  std::string name;
  bool quoted = false;
  bool only_tested = false;  ///< by __has_include
  bool next = false;         ///< #include_next
  bool in_prefix = false;
};

using NameSet = std::set<std::string, std::less<>>;

/// What a file's tokens show, with no macro expanded and every branch taken.
struct FileFacts {
  /// For the user's files.
  static FileFacts of(std::string_view text);
  /// For the toolkit's and the system's: only `headers`, found quickly, and perhaps too many.
  static FileFacts headers_of(std::string_view text);

  bool tells_time() const {
    return identifiers.contains("__DATE__") || identifiers.contains("__TIME__") ||
           identifiers.contains("__TIMESTAMP__");
  }

  std::vector<HeaderUse> headers;
  bool computes_include = false;  ///< `#include MACRO`
  bool computes_test = false;     ///< `__has_include(MACRO)`
  bool launches = false;
  bool changes_ndebug = false;
  std::optional<std::string> quirk;  ///< the first; see `find_quirk`
  NameSet identifiers;
  NameSet tested;                          ///< in conditionals, but for include guards
  std::map<std::string, NameSet> defines;  ///< each with the identifiers of its body
  NameSet namespaces;                      ///< `a::b`
  NameSet kernels;                         ///< names declared `__global__`, as far as tokens tell
  /// The directives that the file begins with, up to its last include: what can be precompiled.
  std::size_t prefix_size = 0;
  std::string prefix_tokens;
};

}  // namespace kbuild::tool
