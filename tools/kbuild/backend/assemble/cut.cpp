#include "backend/assemble/cut.hpp"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "artifacts/container.hpp"
#include "artifacts/encoding.hpp"
#include "artifacts/text.hpp"
#include "backend/assemble/frames.hpp"
#include "support/error.hpp"

namespace kbuild::tool {
namespace {

using artifacts::bytes_of;
using artifacts::cat;
using artifacts::read_at;
using artifacts::string_at;
using llvm::StringRef;

/// A kernel goes by the index of its code's section. What every cubin has belongs to `everyone`.
using Owner = std::size_t;
constexpr Owner everyone = 0;
constexpr Owner no_one = SIZE_MAX;
constexpr std::uint32_t dropped = UINT32_MAX;

constexpr std::string_view literals_section = ".nv.global.init";
/// From sm_100 on, a cubin holds its code a second time, in a form that later GPUs can take. The
/// *twin* of a section has this before its name. Twins number their symbols as the others do.
constexpr std::string_view twin_prefix = ".nv.merc";
/// The twin of `.text.` begins with the index of that section.
constexpr std::string_view twin_of_code = ".nv.capmerc.text.";
constexpr std::array known_twins{".symtab",    ".debug_frame",          ".rela.debug_frame",
                                 ".nv.info",   ".nv.shared.reserved.0", ".nv.info.",
                                 ".rela.text."};
/// What the driver provides, for code that uses shared memory.
constexpr std::string_view shared_memory_cap = ".nv.reservedSmem.cap";
/// The rest of such a name is the kernel's.
constexpr std::array kernels_sections{".text.",      ".nv.info.",          ".nv.shared.",
                                      ".rel.text.",  ".nv.constant0.",     ".nv.constant2.",
                                      ".rela.text.", ".rel.nv.constant2.", ".rela.nv.constant2."};
constexpr std::array common_sections{"",
                                     ".shstrtab",
                                     ".strtab",
                                     ".symtab",
                                     ".debug_frame",
                                     ".rel.debug_frame",
                                     ".rela.debug_frame",
                                     ".note.nv.tkinfo",
                                     ".note.nv.cuinfo",
                                     ".note.nv.cuver",
                                     ".nv.info",
                                     ".nv.compat",
                                     ".nv.callgraph",
                                     ".nv.rel.action",
                                     ".nv.shared.reserved.0",
                                     ".nv.global.init",
                                     ".nv.constant4",
                                     ".rel.nv.constant4",
                                     ".rela.nv.constant4"};
/// What the driver provides.
constexpr std::array undefined_symbols{"",
                                       ".nv.reservedSmem.offset0",
                                       shared_memory_cap.data(),
                                       "vprintf",
                                       "__assertfail",
                                       "malloc",
                                       "free"};
/// Older cubins keep the number of registers above the symbol in a code section's `sh_info`.
constexpr std::uint32_t symbol_bits = 0xffffff;

// An attribute is a byte of format, a byte of kind, and two of value or, in this format, of size.
constexpr char sized_format = 4;
/// These begin with a symbol: the parameters' bank, the frame, the stack's bounds, the registers.
constexpr std::array<char, 5> attributes_of_symbols{0x0a, 0x11, 0x12, 0x23, 0x2f};
/// This one is a list of the undefined symbols that a kernel calls.
constexpr char externs_attribute = 0x0f;
/// These hold only sizes, versions and offsets in the kernel's own code.
constexpr std::array<char, 22> plain_attributes{0x05, 0x10, 0x17, 0x1c, 0x1d, 0x1e, 0x28, 0x29,
                                                0x2e, 0x31, 0x34, 0x36, 0x37, 0x39, 0x3d, 0x3f,
                                                0x44, 0x45, 0x46, 0x55, 0x5a, 0x66};

template <class T>
std::vector<T> records_in(std::string_view bytes, std::size_t size = sizeof(T)) {
  std::vector<T> records(bytes.size() / size);
  for (std::size_t i = 0; i < records.size(); ++i) std::memcpy(&records[i], &bytes[i * size], size);
  return records;
}

template <class T>
void write_at(std::string& bytes, std::size_t offset, T value) {
  bytes.replace(offset, sizeof value, bytes_of(value));
}

bool is_twin(const Elf::Section& section) {
  return section.name.starts_with(twin_prefix) || section.name.starts_with(twin_of_code);
}

/// For a twin, the name of what it repeats.
StringRef role_of(const Elf::Section& section) {
  StringRef name = section.name;
  return name.consume_front(twin_prefix) || name.consume_front(".nv.capmerc") ? name : section.name;
}

bool is_relocations(const Elf::Section& section) {
  return starts_with(role_of(section), ".rel.") || starts_with(role_of(section), ".rela.");
}

std::size_t relocation_size(const Elf::Section& section) {
  return section.header.sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
}

std::vector<Elf64_Rela> relocations_in(const Elf::Section& list) {
  return records_in<Elf64_Rela>(list.bytes, relocation_size(list));
}

/// The sections or the symbols that one kernel's cubin has, in their new order.
class Selection {
 public:
  using Test = llvm::function_ref<bool(std::size_t)>;

  Selection() = default;
  /// ptxas puts what concerns reserved shared memory after the first kernel that it assembles. So
  /// that a cut does not depend on which that was, `reserved` things move up past any `passed`
  /// ones.
  Selection(const std::vector<Owner>& owners, Owner kernel, Test is_reserved, Test is_passed)
      : new_indices_(owners.size(), dropped) {
    for (std::size_t i = 0; i < owners.size(); ++i) {
      if (owners[i] == everyone || owners[i] == kernel) old_indices_.push_back(i);
    }
    const auto moves = [&](std::size_t i) { return owners[i] == everyone && is_reserved(i); };
    auto first = llvm::find_if(old_indices_, moves);
    while (first != old_indices_.begin() && is_passed(first[-1])) --first;
    std::stable_partition(first, old_indices_.end(), moves);
    for (std::uint32_t i = 0; i < old_indices_.size(); ++i) new_indices_[old_indices_[i]] = i;
  }

  const std::vector<std::size_t>& old_indices() const { return old_indices_; }
  /// The new index, or `dropped`.
  std::uint32_t operator[](std::size_t old) const {
    return old < new_indices_.size() ? new_indices_[old] : dropped;
  }

 private:
  std::vector<std::size_t> old_indices_;
  std::vector<std::uint32_t> new_indices_;
};

class Cutter {
 public:
  explicit Cutter(Elf elf) : elf_(std::move(elf)) {}

  std::map<std::string, std::string> run(const std::map<std::string, NameSet>& literals) {
    std::map<std::string, std::string> cubins;
    if (!assign_sections() || !assign_symbols() || !assign_frames()) return cubins;
    for (const auto& [name, kernel] : kernels_) {
      const auto own = literals.find(name);
      if (auto cubin = cut(kernel, own != literals.end() ? own->second : NameSet()))
        cubins.emplace(name, std::move(*cubin));
    }
    return cubins;
  }

 private:
  const Elf::Section* find(std::string_view name) const {
    const auto found =
        llvm::find_if(elf_.sections, [&](const auto& one) { return one.name == name; });
    return found != elf_.sections.end() ? &*found : nullptr;
  }

  bool assign_sections() {
    for (std::size_t i = 1; i < elf_.sections.size(); ++i) {
      if (StringRef name = elf_.sections[i].name; name.consume_front(".text."))
        kernels_[name.str()] = i;
    }
    for (const Elf::Section& section : elf_.sections) {
      Owner& owner = section_owners_.emplace_back(everyone);
      StringRef role = role_of(section);
      for (const StringRef prefix : kernels_sections) {
        if (starts_with(role, prefix) && kernels_.contains(role.substr(prefix.size()).str())) {
          owner = kernels_[role.substr(prefix.size()).str()];
          role = prefix;
        }
      }
      const bool is_known =
          is_twin(section)
              ? llvm::is_contained(known_twins, role) || section.name.starts_with(twin_of_code)
              : owner != everyone || llvm::is_contained(common_sections, role);
      if (is_twin(section) && role == ".nv.shared.reserved.0" && !section.bytes.empty())
        return false;
      if (is_known) continue;
      // Whatever it is, it spoils only the kernel that it is named for.
      const auto kernel = kernels_.find(role_of(section).rsplit('.').second.str());
      if (kernel == kernels_.end()) return false;
      owner = kernel->second;
      uncuttable_.insert(owner);
    }
    return section_owners_[elf_.header.e_shstrndx] == everyone;
  }

  bool assign_symbols() {
    if (find(".symtab") == nullptr || find(".strtab") == nullptr) return false;
    symbols_ = records_in<Elf64_Sym>(find(".symtab")->bytes);
    names_ = find(".strtab")->bytes;
    for (const Elf64_Sym& symbol : symbols_) {
      if (symbol.st_shndx >= elf_.sections.size()) return false;
      const std::string_view name = string_at(names_, symbol.st_name);
      const bool is_defined = symbol.st_shndx != SHN_UNDEF;
      if (!is_defined && !llvm::is_contained(undefined_symbols, name)) return false;
      // A nameless one is what is left of an `extern __shared__` array. Nothing refers to it.
      const bool is_remnant = !is_defined && name.empty() && !symbol_owners_.empty();
      symbol_owners_.push_back(is_remnant ? no_one : section_owners_[symbol.st_shndx]);
    }
    if (const Elf::Section* twin = find(cat(twin_prefix, ".symtab")))
      twin_symbols_ = records_in<Elf64_Sym>(twin->bytes);
    for (std::size_t i = 0; i < twin_symbols_.size(); ++i) {
      const Elf64_Sym& twin = twin_symbols_[i];
      if (i >= symbols_.size() || twin.st_name != symbols_[i].st_name ||
          twin.st_shndx >= elf_.sections.size() ||
          section_owners_[twin.st_shndx] != section_owners_[symbols_[i].st_shndx])
        return false;
    }
    return true;
  }

  bool assign_frames() {
    std::map<std::size_t, std::vector<Elf64_Rela>> by_section;
    for (const Elf::Section& list : elf_.sections) {
      if (!is_relocations(list) || !list.name.ends_with(".debug_frame")) continue;
      const std::vector<Elf64_Rela> relocations = relocations_in(list);
      const auto is_a_kernels = [&](const Elf64_Rela& one) {
        const std::size_t symbol = ELF64_R_SYM(one.r_info);
        return symbol < symbols_.size() && symbol_owners_[symbol] != everyone &&
               symbol_owners_[symbol] != no_one;
      };
      if (list.header.sh_info >= elf_.sections.size() || !llvm::all_of(relocations, is_a_kernels))
        return false;
      llvm::append_range(by_section[list.header.sh_info], relocations);
    }
    for (const auto& [index, relocations] : by_section) {
      auto frames = Frames::parse(elf_.sections[index].bytes, relocations);
      if (!frames) return false;
      frames_.emplace(index, std::move(*frames));
    }
    return true;
  }

  bool is_literal(std::size_t index) const {
    const Elf64_Sym& symbol = symbols_[index];
    return elf_.sections[symbol.st_shndx].name == literals_section &&
           ELF64_ST_TYPE(symbol.st_info) != STT_SECTION;
  }

  bool refers_to(Owner kernel, std::size_t symbol) const {
    const Elf::Section* list = find(cat(twin_prefix, ".rela", elf_.sections[kernel].name));
    return list != nullptr && llvm::any_of(relocations_in(*list), [&](const Elf64_Rela& one) {
             return ELF64_R_SYM(one.r_info) == symbol;
           });
  }

  void select(Owner kernel, const NameSet& literals) {
    std::vector<Owner> owners = symbol_owners_;
    for (std::size_t i = 0; i < symbols_.size(); ++i) {
      if (is_literal(i) && !literals.contains(string_at(names_, symbols_[i].st_name)))
        owners[i] = no_one;
      if (string_at(names_, symbols_[i].st_name) == shared_memory_cap && !refers_to(kernel, i))
        owners[i] = no_one;
    }
    const auto is_reserved = [](StringRef name) { return name.contains_insensitive("reserved"); };
    new_sections_ = Selection(
        section_owners_, kernel,
        [&](std::size_t i) {
          return !is_twin(elf_.sections[i]) && is_reserved(elf_.sections[i].name);
        },
        [&](std::size_t i) { return elf_.sections[i].header.sh_type == SHT_NOBITS; });
    new_symbols_ = Selection(
        owners, kernel,
        [&](std::size_t i) { return is_reserved(string_at(names_, symbols_[i].st_name)); },
        [&](std::size_t i) { return symbol_owners_[i] == kernel; });
  }

  /// Gives the bytes of the literals that stay, and leaves their offsets in `literal_offsets_`.
  std::optional<std::string> cut_literals() {
    std::map<std::size_t, std::size_t> by_offset;
    for (const std::size_t i : new_symbols_.old_indices()) {
      if (is_literal(i) && !by_offset.emplace(symbols_[i].st_value, i).second) return std::nullopt;
    }
    std::string out;
    for (const auto& [offset, index] : by_offset) {
      const Elf::Section& section = elf_.sections[symbols_[index].st_shndx];
      if (offset > section.bytes.size()) return std::nullopt;
      // A symbol does not tell its alignment, so it keeps as much as it had.
      const std::size_t bits = offset | std::max<std::size_t>(section.header.sh_addralign, 1);
      out.resize(llvm::alignTo(out.size(), bits & -bits));
      literal_offsets_[index] = out.size();
      out.append(section.bytes, offset, symbols_[index].st_size);
    }
    return out;
  }

  /// Gives the symbol table or its twin, and leaves the strings of the first in `new_names_`.
  std::string cut_symbols(bool twins) {
    std::string table;
    new_names_.clear();
    unsigned helpers = 0;
    for (const std::size_t i : new_symbols_.old_indices()) {
      const bool has_twin = i < twin_symbols_.size();
      Elf64_Sym symbol = twins && has_twin ? twin_symbols_[i] : symbols_[i];
      std::string name(string_at(names_, symbol.st_name));
      // ptxas numbers its own routines, such as division, through the whole cubin.
      if (StringRef rest = name; rest.consume_front("$__internal_"))
        name =
            artifacts::cat("$__internal_", helpers++, rest.drop_while(artifacts::is_digit).str());
      symbol.st_name = add_string(new_names_, name);
      if (is_literal(i)) symbol.st_value = literal_offsets_[i];
      symbol.st_shndx = static_cast<Elf64_Half>(new_sections_[symbol.st_shndx]);
      if (!twins || has_twin) table += bytes_of(symbol);
    }
    return table;
  }

  /// The kernel's part of a section of frames, or of a list of its relocations.
  std::optional<std::string> cut_frames(std::size_t index) const {
    const Elf::Section& section = elf_.sections[index];
    const auto frames = frames_.find(is_relocations(section) ? section.header.sh_info : index);
    if (frames == frames_.end())
      return section.bytes.empty() ? std::optional(section.bytes) : std::nullopt;
    const auto stays = [&](std::size_t symbol) { return new_symbols_[symbol] != dropped; };
    if (!is_relocations(section)) return frames->second.bytes_of(stays);
    return with_new_symbols(section, frames->second.moved(relocations_in(section), stays));
  }

  std::optional<std::string> with_new_symbols(const Elf::Section& list,
                                              const std::vector<Elf64_Rela>& relocations) const {
    std::string out;
    for (Elf64_Rela one : relocations) {
      const std::uint32_t symbol = new_symbols_[ELF64_R_SYM(one.r_info)];
      if (symbol == dropped) return std::nullopt;
      one.r_info = ELF64_R_INFO(symbol, ELF64_R_TYPE(one.r_info));
      out += bytes_of(one).substr(0, relocation_size(list));
    }
    return out;
  }

  std::optional<std::string> twin_code(std::string bytes, Owner kernel) const {
    if (bytes.size() < 4 || read_at<std::uint32_t>(bytes, 0) != kernel) return std::nullopt;
    write_at(bytes, 0, new_sections_[kernel]);
    return bytes;
  }

  /// The code finds each literal's address at a fixed place in one table, so no entry moves.
  std::optional<std::string> address_relocations(const Elf::Section& list) const {
    std::vector<Elf64_Rela> kept;
    for (const Elf64_Rela& one : relocations_in(list)) {
      const std::size_t old = ELF64_R_SYM(one.r_info);
      if (old >= symbols_.size() || ELF64_ST_TYPE(symbols_[old].st_info) == STT_SECTION)
        return std::nullopt;
      if (new_symbols_[old] != dropped || !is_literal(old)) kept.push_back(one);
    }
    return with_new_symbols(list, kept);
  }

  /// Pairs of a caller and a callee. One with no caller begins a list, and the first is of plain
  /// calls.
  std::optional<std::string> cut_calls(std::string_view bytes) const {
    std::string out;
    unsigned lists = 0;
    for (auto call : records_in<std::array<std::uint32_t, 2>>(bytes)) {
      if (call[0] == 0) {
        ++lists;
      } else {
        call = {new_symbols_[call[0]], new_symbols_[call[1]]};
        if (call[0] == dropped) continue;
        if (lists != 1 || call[1] == dropped) return std::nullopt;
      }
      out += bytes_of(call);
    }
    return out;
  }

  std::optional<std::string> cut_attributes(std::string_view bytes, bool is_common) const {
    std::string out;
    while (!bytes.empty()) {
      if (bytes.size() < 4) return std::nullopt;
      const std::size_t size =
          bytes[0] == sized_format ? 4U + read_at<std::uint16_t>(bytes, 2) : 4U;
      if (size > bytes.size()) return std::nullopt;
      std::string attribute(bytes.substr(0, size));
      bytes.remove_prefix(size);
      if (size % 4 == 0 && attribute[1] == externs_attribute) {
        for (std::size_t at = 4; at < size; at += 4)
          write_at(attribute, at, new_symbols_[read_at<std::uint32_t>(attribute, at)]);
      } else if (size >= 8 && llvm::is_contained(attributes_of_symbols, attribute[1])) {
        const std::uint32_t symbol = new_symbols_[read_at<std::uint32_t>(attribute, 4)];
        if (symbol == dropped && !is_common) return std::nullopt;
        if (symbol == dropped) continue;
        write_at(attribute, 4, symbol);
      } else if (size > 4 && (is_common || !llvm::is_contained(plain_attributes, attribute[1]))) {
        return std::nullopt;
      }
      out += attribute;
    }
    return out;
  }

  bool relink(Elf::Section& section) const {
    Elf64_Shdr& header = section.header;
    const std::uint32_t info = header.sh_info;
    header.sh_link = new_sections_[header.sh_link];
    if (role_of(section) == ".symtab") {
      // It counts the symbols of a first part of the table.
      header.sh_info = static_cast<std::uint32_t>(
          llvm::count_if(new_symbols_.old_indices(), [&](std::size_t i) { return i < info; }));
    } else if (starts_with(role_of(section), ".text.")) {
      header.sh_info = (info & ~symbol_bits) | new_symbols_[info & symbol_bits];
    } else {
      header.sh_info = new_sections_[info];
    }
    return header.sh_link != dropped && header.sh_info != dropped;
  }

  std::optional<std::string> cut(Owner kernel, const NameSet& literals) {
    if (uncuttable_.contains(kernel)) return std::nullopt;
    select(kernel, literals);
    const std::optional<std::string> literal_bytes = cut_literals();
    const std::string twin_symbols = cut_symbols(true), symbols = cut_symbols(false);
    Elf out{elf_.header};
    out.header.e_shstrndx = static_cast<Elf64_Half>(new_sections_[elf_.header.e_shstrndx]);
    for (const std::size_t i : new_sections_.old_indices()) {
      const Elf::Section& old = elf_.sections[i];
      std::optional<std::string> bytes;
      if (role_of(old) == ".symtab") {
        bytes = is_twin(old) ? twin_symbols : symbols;
      } else if (old.name == ".strtab") {
        bytes = new_names_;
      } else if (old.name.starts_with(twin_of_code)) {
        bytes = twin_code(old.bytes, kernel);
      } else if (old.name == literals_section) {
        bytes = literal_bytes;
      } else if (old.name.ends_with(".debug_frame")) {
        bytes = cut_frames(i);
      } else if (old.name == ".nv.callgraph") {
        bytes = cut_calls(old.bytes);
      } else if (is_relocations(old) && old.name.ends_with(".nv.constant4")) {
        bytes = address_relocations(old);
      } else if (is_relocations(old) && is_twin(old)) {
        bytes = with_new_symbols(old, relocations_in(old));
      } else if (starts_with(role_of(old), ".nv.info")) {
        bytes = cut_attributes(old.bytes, section_owners_[i] == everyone);
      } else if (!is_relocations(old) || old.bytes.empty()) {
        bytes = old.bytes;
      }
      if (!bytes ||
          !relink(out.sections.emplace_back(Elf::Section{old.name, old.header, std::move(*bytes)})))
        return std::nullopt;
    }
    for (const Elf::Segment& old : elf_.segments) {
      Elf::Segment segment{old.header, old.is_table};
      for (const std::size_t index : old.sections) {
        if (new_sections_[index] != dropped) segment.sections.push_back(new_sections_[index]);
      }
      llvm::sort(segment.sections);
      if (segment.is_table || !segment.sections.empty()) out.segments.push_back(std::move(segment));
    }
    std::string cubin = std::move(out).write();
    // Headers that are copied as they were may point anywhere.
    return artifacts::is_whole_image(cubin) ? std::optional(std::move(cubin)) : std::nullopt;
  }

  Elf elf_;
  std::map<std::string, Owner> kernels_;
  std::vector<Owner> section_owners_;
  std::vector<Elf64_Sym> symbols_;
  std::vector<Owner> symbol_owners_;
  std::string_view names_;
  std::vector<Elf64_Sym> twin_symbols_;
  std::map<std::size_t, Frames> frames_;  // by section
  std::set<Owner> uncuttable_;

  // For the kernel that is being cut out.
  Selection new_sections_;
  Selection new_symbols_;
  std::string new_names_;
  std::map<std::size_t, std::size_t> literal_offsets_;  // by symbol
};

}  // namespace

std::map<std::string, std::string> cut_kernels(std::string_view cubin,
                                               const std::map<std::string, NameSet>& literals) {
  auto elf = Elf::parse(cubin);
  return elf ? Cutter(std::move(*elf)).run(literals) : std::map<std::string, std::string>();
}

}  // namespace kbuild::tool
