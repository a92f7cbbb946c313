#pragma once

// A pack is an output folder as one file:
//
//   header, 56 bytes    "KBUILDPK", XXH3-128 of the rest of the header and the index,
//                       then u64 each: format version, member count, index size, file size
//   index               per member, sorted by path, u64 each: path offset, path size, data offset,
//                       data size (offsets from the file's start); then the paths
//   data                the members, each a container with a checksum of its own
//
// In version 2 each member is the XXH3-128 of a zstd frame, and then that frame. The first has the
// empty path, and holds the dictionary that the others were compressed with.
//
// Opening reads only the index, and no byte lies outside a checksum. An archive format such as
// zip would have needed a library in the loader, and a pass over its directory to open.

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "artifacts/result.hpp"

namespace kbuild::artifacts {

/// `members` maps paths such as `pkg/mod__fn.bin` to containers.
std::string write_pack(const std::map<std::string, std::string>& members);
Result<std::string> write_compressed_pack(const std::map<std::string, std::string>& members);

/// A view of a pack's bytes, which must outlive it.
class Pack {
 public:
  static constexpr std::string_view magic = "KBUILDPK";

  static Result<Pack> open(std::string_view bytes);

  std::size_t size() const { return count_ - first_; }
  std::string_view path(std::size_t index) const;
  /// Unpacks only this member.
  Result<std::string> data(std::size_t index) const;
  std::optional<std::size_t> find(std::string_view wanted) const;

 private:
  Pack(std::string_view bytes, std::size_t count) : bytes_(bytes), count_(count) {}

  std::string_view bytes_;
  std::size_t count_;
  std::size_t first_ = 0;  // 1 where a dictionary comes first
  std::string dictionary_;
};

}  // namespace kbuild::artifacts
