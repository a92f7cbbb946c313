#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/inputs.hpp"
#include "source/scan/file_facts.hpp"

namespace kbuild::tool {

/// Small versions of the C and C++ headers, which NVRTC lacks.
inline constexpr std::string_view stand_ins = "kbuild/nvrtc";

std::vector<std::string> nvrtc_search_dirs(const View& view);

/// Every header that a source could read under NVRTC, found by following each include whatever its
/// condition. NVRTC writes no depfile, and a list that is too long costs only a rare rebuild.
struct IncludeGraph {
  struct File {
    std::string path;  ///< a view path
    const Snapshot::File* contents;
    const FileFacts* facts;
  };

  std::vector<File> users;  ///< the source first
  /// For each way that a header of the user's is spelt, the files that it leads to.
  std::map<std::string, std::set<std::string>> spellings;
  /// Whether CCCL, or another header that declares the fixed-width integers itself, is among them.
  bool has_cccl = false;
  InputRecorder inputs;
  /// The source's prefix is its directives up to its last leading include. This covers them and
  /// all that they read.
  Hash prefix;
  std::size_t prefix_size = 0;  ///< without a byte-order mark
};

IncludeGraph follow_includes(const std::string& source, const View& view, Snapshot& snapshot,
                             FactsCache& facts);

}  // namespace kbuild::tool
