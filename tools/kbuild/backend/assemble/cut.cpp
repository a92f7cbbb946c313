#include "backend/assemble/cut.hpp"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "artifacts/encoding.hpp"
#include "artifacts/text.hpp"
#include "backend/assemble/elf.hpp"

namespace kbuild::tool {
namespace {

using artifacts::bytes_of;
using artifacts::read_at;
using artifacts::string_at;
using llvm::StringRef;

/// A kernel goes by the index of its code's section. What every cubin has belongs to `everyone`.
using Owner = std::size_t;
constexpr Owner everyone = 0;
constexpr Owner no_one = SIZE_MAX;
constexpr std::uint32_t dropped = UINT32_MAX;

constexpr std::string_view literals_section = ".nv.global.init";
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
constexpr std::array undefined_symbols{
    "", ".nv.reservedSmem.offset0", "vprintf", "__assertfail", "malloc", "free"};
/// Older cubins keep the number of registers above the symbol in a code section's `sh_info`.
constexpr std::uint32_t symbol_bits = 0xffffff;

// An attribute is a byte of format, a byte of kind, and two of value or, in this format, of size.
constexpr char sized_format = 4;
/// These begin with a symbol: the parameters' bank, the frame, the stack's bounds, the registers.
constexpr std::array<char, 5> attributes_of_symbols{0x0a, 0x11, 0x12, 0x23, 0x2f};
/// This one is a list of the undefined symbols that a kernel calls.
constexpr char externs_attribute = 0x0f;
/// These hold only sizes, versions and offsets in the kernel's own code.
constexpr std::array<char, 21> plain_attributes{0x05, 0x10, 0x17, 0x1c, 0x1d, 0x1e, 0x28,
                                                0x29, 0x2e, 0x31, 0x34, 0x36, 0x37, 0x39,
                                                0x3d, 0x3f, 0x44, 0x45, 0x46, 0x55, 0x66};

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
  /// A run of `.debug_frame`: a description of a frame, with the common part that goes before it.
  struct Frame {
    std::size_t begin, description, end;
    Owner owner = everyone;
  };

  const Elf::Section* find(std::string_view name) const {
    const auto found =
        llvm::find_if(elf_.sections, [&](const auto& one) { return one.name == name; });
    return found != elf_.sections.end() ? &*found : nullptr;
  }

  static bool is_relocations(const Elf::Section& section) {
    return section.header.sh_type == SHT_REL || section.header.sh_type == SHT_RELA;
  }
  static std::size_t relocation_size(const Elf::Section& section) {
    return section.header.sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
  }

  bool assign_sections() {
    for (std::size_t i = 1; i < elf_.sections.size(); ++i) {
      if (StringRef name = elf_.sections[i].name; name.consume_front(".text."))
        kernels_[name.str()] = i;
    }
    for (const Elf::Section& section : elf_.sections) {
      Owner& owner = section_owners_.emplace_back(everyone);
      for (const char* prefix : kernels_sections) {
        StringRef name = section.name;
        if (name.consume_front(prefix) && kernels_.contains(name.str()))
          owner = kernels_[name.str()];
      }
      if (owner == everyone && !llvm::is_contained(common_sections, section.name)) return false;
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
    return true;
  }

  bool assign_frames() {
    const Elf::Section* section = find(".debug_frame");
    const std::string_view bytes = section != nullptr ? std::string_view(section->bytes) : "";
    // In 64-bit DWARF an entry starts with a mark, its size, and where its common part is.
    const auto after = [&](std::size_t at) {
      const bool is_entry = at + 20 <= bytes.size() &&
                            read_at<std::uint32_t>(bytes, at) == UINT32_MAX &&
                            read_at<std::uint64_t>(bytes, at + 4) <= bytes.size() - at - 12;
      return is_entry ? at + 12 + read_at<std::uint64_t>(bytes, at + 4) : 0;
    };
    for (std::size_t at = 0; at < bytes.size(); at = frames_.back().end) {
      const Frame frame{at, after(at), after(at) == 0 ? 0 : after(after(at))};
      if (frame.end < frame.description + 20) return false;
      frames_.push_back(frame);
    }
    for (const Elf::Section& list : elf_.sections) {
      if (!is_relocations(list) || !list.name.ends_with(".debug_frame")) continue;
      for (const Elf64_Rela& one : records_in<Elf64_Rela>(list.bytes, relocation_size(list))) {
        if (one.r_offset >= bytes.size() || ELF64_R_SYM(one.r_info) >= symbols_.size())
          return false;
        Owner& owner = frames_[frame_at(one.r_offset)].owner;
        const Owner wanted = symbol_owners_[ELF64_R_SYM(one.r_info)];
        if (wanted == everyone || wanted == no_one || (owner != everyone && owner != wanted))
          return false;
        owner = wanted;
      }
    }
    return llvm::none_of(frames_, [](const Frame& frame) { return frame.owner == everyone; });
  }

  std::size_t frame_at(std::size_t offset) const {
    return static_cast<std::size_t>(
        llvm::partition_point(frames_, [&](const Frame& one) { return one.end <= offset; }) -
        frames_.begin());
  }

  bool is_literal(std::size_t index) const {
    const Elf64_Sym& symbol = symbols_[index];
    return elf_.sections[symbol.st_shndx].name == literals_section &&
           ELF64_ST_TYPE(symbol.st_info) != STT_SECTION;
  }

  void select(Owner kernel, const NameSet& literals) {
    std::vector<Owner> owners = symbol_owners_;
    for (std::size_t i = 0; i < symbols_.size(); ++i) {
      if (is_literal(i) && !literals.contains(string_at(names_, symbols_[i].st_name)))
        owners[i] = no_one;
    }
    const auto is_reserved = [](StringRef name) { return name.contains_insensitive("reserved"); };
    new_sections_ = Selection(
        section_owners_, kernel, [&](std::size_t i) { return is_reserved(elf_.sections[i].name); },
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

  /// Gives the symbol table, and leaves its strings in `new_names_`.
  std::string cut_symbols() {
    std::string table;
    new_names_.clear();
    unsigned helpers = 0;
    for (const std::size_t i : new_symbols_.old_indices()) {
      Elf64_Sym symbol = symbols_[i];
      std::string name(string_at(names_, symbol.st_name));
      // ptxas numbers its own routines, such as division, through the whole cubin.
      if (StringRef rest = name; rest.consume_front("$__internal_"))
        name =
            artifacts::cat("$__internal_", helpers++, rest.drop_while(artifacts::is_digit).str());
      symbol.st_name = add_string(new_names_, name);
      if (is_literal(i)) symbol.st_value = literal_offsets_[i];
      symbol.st_shndx = static_cast<Elf64_Half>(new_sections_[symbol.st_shndx]);
      table += bytes_of(symbol);
    }
    return table;
  }

  /// Gives the kernel's frames, and leaves in `frame_shifts_` how far back each has moved.
  std::string cut_frames(Owner kernel) {
    std::string out;
    frame_shifts_.assign(frames_.size(), 0);
    for (std::size_t i = 0; i < frames_.size(); ++i) {
      const Frame& frame = frames_[i];
      if (frame.owner != kernel) continue;
      frame_shifts_[i] = frame.begin - out.size();
      out.append(find(".debug_frame")->bytes, frame.begin, frame.end - frame.begin);
      const std::size_t pointer = frame.description - frame_shifts_[i] + 12;
      write_at(out, pointer, read_at<std::uint64_t>(out, pointer) - frame_shifts_[i]);
    }
    return out;
  }

  std::string cut_frame_relocations(const Elf::Section& list) const {
    std::string out;
    for (Elf64_Rela one : records_in<Elf64_Rela>(list.bytes, relocation_size(list))) {
      const std::uint32_t symbol = new_symbols_[ELF64_R_SYM(one.r_info)];
      if (symbol == dropped) continue;
      one.r_offset -= frame_shifts_[frame_at(one.r_offset)];
      one.r_info = ELF64_R_INFO(symbol, ELF64_R_TYPE(one.r_info));
      out += bytes_of(one).substr(0, relocation_size(list));
    }
    return out;
  }

  /// The code finds each literal's address at a fixed place in one table, so no entry moves.
  std::optional<std::string> address_relocations(const Elf::Section& list) const {
    std::string out;
    for (Elf64_Rela one : records_in<Elf64_Rela>(list.bytes, relocation_size(list))) {
      const std::size_t old = ELF64_R_SYM(one.r_info);
      if (old >= symbols_.size() || ELF64_ST_TYPE(symbols_[old].st_info) == STT_SECTION)
        return std::nullopt;
      const std::uint32_t symbol = new_symbols_[old];
      if (symbol == dropped && is_literal(old)) continue;
      if (symbol == dropped) return std::nullopt;
      one.r_info = ELF64_R_INFO(symbol, ELF64_R_TYPE(one.r_info));
      out += bytes_of(one).substr(0, relocation_size(list));
    }
    return out;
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
    if (section.name == ".symtab") {
      // It counts the symbols of a first part of the table.
      header.sh_info = static_cast<std::uint32_t>(
          llvm::count_if(new_symbols_.old_indices(), [&](std::size_t i) { return i < info; }));
    } else if (section.name.starts_with(".text.")) {
      header.sh_info = (info & ~symbol_bits) | new_symbols_[info & symbol_bits];
    } else {
      header.sh_info = new_sections_[info];
    }
    return header.sh_link != dropped && header.sh_info != dropped;
  }

  std::optional<std::string> cut(Owner kernel, const NameSet& literals) {
    select(kernel, literals);
    const std::optional<std::string> literal_bytes = cut_literals();
    const std::string symbols = cut_symbols();
    const std::string frames = cut_frames(kernel);
    Elf out{elf_.header};
    out.header.e_shstrndx = static_cast<Elf64_Half>(new_sections_[elf_.header.e_shstrndx]);
    for (const std::size_t i : new_sections_.old_indices()) {
      const Elf::Section& old = elf_.sections[i];
      std::optional<std::string> bytes;
      if (old.name == ".symtab" || old.name == ".strtab") {
        bytes = old.name == ".symtab" ? symbols : new_names_;
      } else if (old.name == literals_section) {
        bytes = literal_bytes;
      } else if (old.name.ends_with(".debug_frame")) {
        bytes = is_relocations(old) ? cut_frame_relocations(old) : frames;
      } else if (old.name == ".nv.callgraph") {
        bytes = cut_calls(old.bytes);
      } else if (is_relocations(old) && old.name.ends_with(".nv.constant4")) {
        bytes = address_relocations(old);
      } else if (old.name.starts_with(".nv.info")) {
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
    return std::move(out).write();
  }

  Elf elf_;
  std::map<std::string, Owner> kernels_;
  std::vector<Owner> section_owners_;
  std::vector<Elf64_Sym> symbols_;
  std::vector<Owner> symbol_owners_;
  std::string_view names_;
  std::vector<Frame> frames_;

  // For the kernel that is being cut out.
  Selection new_sections_;
  Selection new_symbols_;
  std::string new_names_;
  std::vector<std::size_t> frame_shifts_;
  std::map<std::size_t, std::size_t> literal_offsets_;  // by symbol
};

}  // namespace

std::map<std::string, std::string> cut_kernels(std::string_view cubin,
                                               const std::map<std::string, NameSet>& literals) {
  auto elf = Elf::parse(cubin);
  return elf ? Cutter(std::move(*elf)).run(literals) : std::map<std::string, std::string>();
}

}  // namespace kbuild::tool
