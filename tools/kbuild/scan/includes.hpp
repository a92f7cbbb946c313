#pragma once

#include <string>
#include <vector>

#include "cache/inputs.hpp"
#include "scan/file_facts.hpp"

namespace kbuild::tool {

/// Each file's facts, worked out once for a build.
class FactsCache {
 public:
  const FileFacts& get(const Snapshot::File& file, bool is_users);

 private:
  Memo<FileFacts> facts_;
};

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
  std::size_t bytes = 0;
  InputRecorder inputs;
  /// Covers what the source's prefix reads, and the inputs of that.
  Hash prefix_inputs;
};

IncludeGraph follow_includes(const std::string& source, const Mounts& mounts, Snapshot& snapshot,
                             FactsCache& facts);

}  // namespace kbuild::tool
