#include "artifacts/elf.hpp"

#include "artifacts/encoding.hpp"

namespace kbuild::artifacts {

std::string_view string_at(std::string_view table, std::size_t offset) {
  const std::string_view rest = table.substr(std::min(offset, table.size()));
  return rest.substr(0, rest.find('\0'));
}

ElfFile::ElfFile(std::string_view file)
    : file_(file),
      header_(read_at<Elf64_Ehdr>(file, 0)),
      section_count_(header_.e_shnum),
      names_index_(header_.e_shstrndx) {
  if (header_.e_shoff == 0 || !holds({.sh_offset = header_.e_shoff, .sh_size = sizeof(Elf64_Shdr)}))
    return;
  // Numbers that do not fit in the header are in the first section's entry.
  const auto first = read_at<Elf64_Shdr>(file, header_.e_shoff);
  if (section_count_ == 0) section_count_ = static_cast<std::uint32_t>(first.sh_size);
  if (names_index_ == SHN_XINDEX) names_index_ = first.sh_link;
}

std::optional<ElfFile> ElfFile::open(std::string_view file) {
  if (file.size() < sizeof(Elf64_Ehdr) || !file.starts_with(ELFMAG)) return std::nullopt;
  const ElfFile elf(file);
  const Elf64_Ehdr& top = elf.header_;
  const bool has_tables =
      elf.holds({.sh_offset = top.e_shoff, .sh_size = elf.section_count_ * sizeof(Elf64_Shdr)}) &&
      elf.holds({.sh_offset = top.e_phoff, .sh_size = top.e_phnum * sizeof(Elf64_Phdr)});
  return has_tables ? std::optional(elf) : std::nullopt;
}

Elf64_Shdr ElfFile::section(std::size_t index) const {
  if (index >= section_count_) return {};
  return read_at<Elf64_Shdr>(file_, header_.e_shoff + index * sizeof(Elf64_Shdr));
}

Elf64_Phdr ElfFile::segment(std::size_t index) const {
  return read_at<Elf64_Phdr>(file_, header_.e_phoff + index * sizeof(Elf64_Phdr));
}

std::string_view ElfFile::name_of(const Elf64_Shdr& section) const {
  return string_at(bytes_of(this->section(names_index_)), section.sh_name);
}

std::string_view ElfFile::bytes_of(const Elf64_Shdr& section) const {
  if (section.sh_type == SHT_NOBITS || section.sh_offset > file_.size()) return {};
  return file_.substr(section.sh_offset, section.sh_size);
}

bool ElfFile::holds(const Elf64_Shdr& section) const {
  return section.sh_type == SHT_NOBITS ||
         (section.sh_offset <= file_.size() && section.sh_size <= file_.size() - section.sh_offset);
}

std::optional<std::string_view> ElfFile::section_named(std::string_view name) const {
  for (std::size_t i = 0; i < section_count_; ++i) {
    if (name_of(section(i)) == name) return bytes_of(section(i));
  }
  return std::nullopt;
}

}  // namespace kbuild::artifacts
