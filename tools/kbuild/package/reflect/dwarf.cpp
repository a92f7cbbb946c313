#include "package/reflect/dwarf.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/DataExtractor.h>

#include "artifacts/encoding.hpp"
#include "artifacts/text.hpp"

namespace kbuild::tool {
namespace {

namespace dwarf = llvm::dwarf;

/// The bytes of `.section name { .b8 1,2 .b32 label }`. A label gives zeros.
std::string section_bytes(llvm::StringRef ptx, std::string_view name) {
  std::string bytes;
  for (llvm::StringRef rest = ptx; !(rest = rest.split(".section").second.ltrim()).empty();) {
    if (rest.take_until(llvm::isSpace) != llvm::StringRef(name)) continue;
    for (const llvm::StringRef line :
         artifacts::split(rest.split('{').second.split('}').first, "\n")) {
      llvm::StringRef values = line.split("//").first.trim();
      unsigned bits = 0;
      if (!values.consume_front(".b") || values.consumeInteger(10, bits)) continue;
      for (const llvm::StringRef word : artifacts::split(values, ", \t")) {
        std::int64_t value = 0;
        if (word.getAsInteger(0, value)) value = 0;
        bytes += artifacts::bytes_of(value).substr(0, bits / 8);
      }
    }
  }
  return bytes;
}

struct Abbreviation {
  dwarf::Tag tag{};
  bool has_children = false;
  std::vector<std::pair<dwarf::Attribute, dwarf::Form>> attributes;
};

std::map<std::uint64_t, Abbreviation> read_abbreviations(const std::string& bytes) {
  const llvm::DataExtractor data(bytes, true, 8);
  std::map<std::uint64_t, Abbreviation> table;
  std::uint64_t at = 0;
  while (const std::uint64_t code = data.getULEB128(&at)) {
    Abbreviation& entry = table[code];
    entry.tag = static_cast<dwarf::Tag>(data.getULEB128(&at));
    entry.has_children = data.getU8(&at) != 0;
    for (;;) {
      const auto attribute = static_cast<dwarf::Attribute>(data.getULEB128(&at));
      const auto form = static_cast<dwarf::Form>(data.getULEB128(&at));
      if (attribute == 0) break;
      entry.attributes.emplace_back(attribute, form);
    }
  }
  return table;
}

class DwarfReader {
 public:
  explicit DwarfReader(const std::string& info) : data_(info, true, 8) {}
  DwarfReader(const DwarfReader&) = delete;
  DwarfReader& operator=(const DwarfReader&) = delete;
  ~DwarfReader() { llvm::consumeError(at_.takeError()); }

  /// PTX holds one unit, so references count from the section's start.
  Dies run(const std::map<std::uint64_t, Abbreviation>& abbreviations) {
    constexpr unsigned header_bytes = 11;
    constexpr unsigned newest_version = 4;
    data_.getU32(at_);
    if (data_.getU16(at_) > newest_version) return {};
    at_.seek(header_bytes);
    Dies dies;
    std::vector<Die*> parents;
    do {
      const std::uint64_t offset = at_.tell();
      const std::uint64_t code = data_.getULEB128(at_);
      if (code == 0 && !parents.empty()) {
        parents.pop_back();
        continue;
      }
      const auto abbreviation = abbreviations.find(code);
      if (abbreviation == abbreviations.end()) return {};
      Die& die = dies[offset];
      die.tag = abbreviation->second.tag;
      for (const auto& [attribute, form] : abbreviation->second.attributes) {
        if (!read(die, attribute, form)) return {};
      }
      if (!parents.empty()) parents.back()->children.push_back(&die);
      if (abbreviation->second.has_children) parents.push_back(&die);
    } while (!parents.empty() && at_ && !data_.eof(at_));
    if (!at_) return {};
    for (auto& [offset, die] : dies) {
      if (!die.find(dwarf::DW_AT_type)) continue;
      const auto type = dies.find(die.number(dwarf::DW_AT_type));
      if (type == dies.end()) return {};
      die.type = &type->second;
    }
    return dies;
  }

 private:
  bool read(Die& die, dwarf::Attribute attribute, dwarf::Form form) {
    const auto number = [&](std::uint64_t value) {
      die.numbers[attribute] = static_cast<std::int64_t>(value);
      return true;
    };
    // The only expression that matters is a member's place: an addition of a constant.
    const auto block = [&](std::uint64_t size) {
      const llvm::DataExtractor expression(data_.getBytes(at_, size), true, 8);
      std::uint64_t next = 0;
      return expression.getU8(&next) != dwarf::DW_OP_plus_uconst ||
             number(expression.getULEB128(&next));
    };
    switch (form) {
      case dwarf::DW_FORM_flag_present: return number(1);
      case dwarf::DW_FORM_flag:
      case dwarf::DW_FORM_data1: return number(data_.getU8(at_));
      case dwarf::DW_FORM_data2: return number(data_.getU16(at_));
      case dwarf::DW_FORM_data4:
      case dwarf::DW_FORM_sec_offset:
      case dwarf::DW_FORM_ref_addr:
      case dwarf::DW_FORM_ref4: return number(data_.getU32(at_));
      case dwarf::DW_FORM_addr:
      case dwarf::DW_FORM_data8: return number(data_.getU64(at_));
      case dwarf::DW_FORM_udata: return number(data_.getULEB128(at_));
      case dwarf::DW_FORM_sdata: return number(static_cast<std::uint64_t>(data_.getSLEB128(at_)));
      case dwarf::DW_FORM_block1: return block(data_.getU8(at_));
      case dwarf::DW_FORM_block2: return block(data_.getU16(at_));
      case dwarf::DW_FORM_block4: return block(data_.getU32(at_));
      case dwarf::DW_FORM_block:
      case dwarf::DW_FORM_exprloc: return block(data_.getULEB128(at_));
      case dwarf::DW_FORM_string: break;
      default: return false;
    }
    const llvm::StringRef text = data_.getCStrRef(at_);
    if (attribute == dwarf::DW_AT_name) die.name = text.str();
    if (attribute == dwarf::DW_AT_MIPS_linkage_name || attribute == dwarf::DW_AT_linkage_name)
      die.linkage_name = text.str();
    return true;
  }

  llvm::DataExtractor data_;
  llvm::DataExtractor::Cursor at_{0};
};

}  // namespace

std::optional<std::int64_t> Die::find(dwarf::Attribute attribute) const {
  const auto found = numbers.find(attribute);
  return found != numbers.end() ? std::optional(found->second) : std::nullopt;
}

Dies read_dwarf(std::string_view ptx) {
  const std::string info = section_bytes(ptx, ".debug_info");
  return DwarfReader(info).run(read_abbreviations(section_bytes(ptx, ".debug_abbrev")));
}

}  // namespace kbuild::tool
