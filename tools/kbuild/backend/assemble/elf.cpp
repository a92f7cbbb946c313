#include "backend/assemble/elf.hpp"

#include <llvm/Support/MathExtras.h>

#include "artifacts/encoding.hpp"

namespace kbuild::tool {
namespace {

using artifacts::bytes_of;

constexpr std::uint64_t largest_alignment = 4096;

bool is_in(const Elf64_Phdr& segment, const Elf64_Shdr& section) {
  if ((section.sh_flags & SHF_ALLOC) == 0) return false;
  if (section.sh_type == SHT_NOBITS) return (segment.p_flags & PF_W) != 0;
  return section.sh_offset - segment.p_offset < segment.p_filesz;
}

std::uint64_t aligned(std::uint64_t offset, const Elf64_Shdr& section) {
  return llvm::alignTo(offset, std::max<std::uint64_t>(section.sh_addralign, 1));
}

}  // namespace

Elf64_Word add_string(std::string& table, std::string_view text) {
  if (table.empty()) table += '\0';
  if (text.empty()) return 0;
  (table += text) += '\0';
  return static_cast<Elf64_Word>(table.size() - text.size() - 1);
}

std::optional<Elf> Elf::parse(std::string_view file) {
  const auto read = artifacts::ElfFile::open(file);
  if (!read) return std::nullopt;
  Elf elf{read->header()};
  const Elf64_Ehdr& top = elf.header;
  if (top.e_ident[EI_CLASS] != ELFCLASS64 || top.e_shstrndx >= top.e_shnum) return std::nullopt;
  for (std::size_t i = 0; i < top.e_shnum; ++i) {
    const Elf64_Shdr section = read->section(i);
    if (!read->holds(section) || section.sh_addralign > largest_alignment) return std::nullopt;
    elf.sections.push_back(
        {std::string(read->name_of(section)), section, std::string(read->bytes_of(section))});
  }
  for (std::size_t i = 0; i < top.e_phnum; ++i) {
    Segment segment{read->segment(i)};
    segment.is_table = segment.header.p_offset == top.e_phoff;
    for (std::size_t s = 0; s < elf.sections.size() && !segment.is_table; ++s) {
      if (is_in(segment.header, elf.sections[s].header)) segment.sections.push_back(s);
    }
    elf.segments.push_back(std::move(segment));
  }
  return elf;
}

std::string Elf::write() && {
  std::string names;
  for (Section& section : sections) section.header.sh_name = add_string(names, section.name);
  sections[header.e_shstrndx].bytes = std::move(names);

  std::string file(sizeof header, '\0');
  for (Section& section : sections) {
    if (section.header.sh_type == SHT_NULL) continue;
    file.resize(aligned(file.size(), section.header));
    section.header.sh_offset = file.size();
    if (section.header.sh_type != SHT_NOBITS) section.header.sh_size = section.bytes.size();
    file += section.bytes;
  }
  file.resize(llvm::alignTo(file.size(), alignof(Elf64_Shdr)));
  header.e_shoff = file.size();
  header.e_shnum = static_cast<Elf64_Half>(sections.size());
  for (const Section& section : sections) file += bytes_of(section.header);

  header.e_phoff = file.size();
  header.e_phnum = static_cast<Elf64_Half>(segments.size());
  for (Segment& segment : segments) {
    Elf64_Phdr& span = segment.header;
    span.p_offset =
        segment.is_table ? header.e_phoff : sections[segment.sections[0]].header.sh_offset;
    span.p_filesz = span.p_memsz = segment.is_table ? segments.size() * sizeof span : 0;
    for (const std::size_t index : segment.sections) {
      const Section& section = sections[index];
      span.p_filesz = span.p_memsz =
          section.header.sh_offset + section.bytes.size() - span.p_offset;
    }
    for (const std::size_t index : segment.sections) {
      const Elf64_Shdr& section = sections[index].header;
      if (section.sh_type == SHT_NOBITS)
        span.p_memsz = aligned(span.p_memsz, section) + section.sh_size;
    }
    file += bytes_of(span);
  }
  return file.replace(0, sizeof header, bytes_of(header));
}

}  // namespace kbuild::tool
