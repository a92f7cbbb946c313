#pragma once

// A cubin with line information records line numbers, and each source's size and time. Those change
// with every edit, so ptxas is given stand-ins, and today's values are written over them
// afterwards.
//
// DWARF gives each line as a step from the one before, in as few bytes as that takes. The stand-ins
// lie so far apart that every step takes three bytes. A smaller number may be padded to any width,
// so the real steps fit in their place, and nothing in the cubin moves.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/snapshot.hpp"

namespace kbuild::tool {

class LineNumbers {
 public:
  /// Gives the text with stand-ins.
  std::string take_from(std::string_view ptx, Snapshot& snapshot);
  /// False, and the cubin spoilt, if its tables have any form but the expected one.
  bool write_into(std::string& cubin) const;

 private:
  struct File {
    std::string name;  ///< without its folder
    std::uint64_t seconds, size;
  };
  class Table;

  std::vector<std::int64_t> lines_{0};  // by stand-in
  std::vector<File> files_;
};

}  // namespace kbuild::tool
