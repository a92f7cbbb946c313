#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "artifacts/elf.hpp"

namespace kbuild::tool {

/// A cubin as a list of sections that can be changed, with as much of ELF as ptxas uses.
struct Elf {
  struct Section {
    std::string name;
    Elf64_Shdr header{};
    std::string bytes;  ///< empty for one that takes no room in the file
  };
  struct Segment {
    Elf64_Phdr header{};
    bool is_table = false;  ///< it covers the list of segments itself
    std::vector<std::size_t> sections;
  };

  static std::optional<Elf> parse(std::string_view file);
  /// Works out every offset, size and section name anew.
  std::string write() &&;

  Elf64_Ehdr header{};
  std::vector<Section> sections;
  std::vector<Segment> segments;
};

/// Gives the new text's offset.
Elf64_Word add_string(std::string& table, std::string_view text);

}  // namespace kbuild::tool
