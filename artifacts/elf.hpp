#pragma once

#include <elf.h>

#include <optional>
#include <string_view>

namespace kbuild::artifacts {

/// Reads a cubin or an object in place. Whatever its headers say, nothing outside the file is
/// touched.
class ElfFile {
 public:
  /// Nothing unless the tables of sections and of segments are whole.
  static std::optional<ElfFile> open(std::string_view file);

  const Elf64_Ehdr& header() const { return header_; }
  std::size_t section_count() const { return section_count_; }
  Elf64_Shdr section(std::size_t index) const;
  Elf64_Phdr segment(std::size_t index) const;
  std::string_view name_of(const Elf64_Shdr& section) const;
  /// As much of it as the file holds.
  std::string_view bytes_of(const Elf64_Shdr& section) const;
  /// Whether that is all of it. One of the type NOBITS takes no room, and so always is.
  bool holds(const Elf64_Shdr& section) const;
  std::optional<std::string_view> section_named(std::string_view name) const;

 private:
  explicit ElfFile(std::string_view file);

  std::string_view file_;
  Elf64_Ehdr header_;
  std::size_t section_count_, names_index_;
};

/// The NUL-terminated text at an offset in a string table.
std::string_view string_at(std::string_view table, std::size_t offset);

}  // namespace kbuild::artifacts
