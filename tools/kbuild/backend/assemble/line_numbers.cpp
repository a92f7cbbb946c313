#include "backend/assemble/line_numbers.hpp"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/Support/DataExtractor.h>
#include <llvm/Support/LEB128.h>
#include <llvm/Support/MathExtras.h>

#include <map>

#include "artifacts/elf.hpp"
#include "backend/ptx/lines.hpp"
#include "source/slice/lexer.hpp"
#include "support/files.hpp"

namespace kbuild::tool {
namespace {

using llvm::StringRef;

constexpr std::int64_t spacing = 1 << 14;
/// ptxas has 31 bits for a line.
constexpr std::size_t most_lines = INT32_MAX / spacing;
constexpr std::int64_t nanoseconds_per_second = 1'000'000'000;

}  // namespace

/// A section `.debug_line` in DWARF 2 or 3, which it changes in place.
class LineNumbers::Table {
 public:
  Table(const LineNumbers& numbers, llvm::MutableArrayRef<char> bytes)
      : numbers_(numbers), bytes_(bytes), in_(StringRef(bytes.data(), bytes.size()), true, 8) {}

  bool rewrite() {
    bool is_known = true;
    while (is_known && at_ && !in_.eof(at_)) {
      const std::uint64_t size = in_.getU32(at_);
      const std::uint64_t end = at_.tell() + size;
      is_known = rewrite_header() && rewrite_rows(end);
    }
    return !llvm::errorToBool(at_.takeError()) && is_known;
  }

 private:
  /// Reads a number, and writes in its place what `change` gives for it, if that fits.
  bool replace(llvm::function_ref<std::optional<std::int64_t>(std::int64_t)> change,
               bool is_signed) {
    const std::uint64_t begin = at_.tell();
    const auto value =
        change(is_signed ? in_.getSLEB128(at_) : static_cast<std::int64_t>(in_.getULEB128(at_)));
    const auto width = static_cast<unsigned>(at_.tell() - begin);
    if (!value || (is_signed ? llvm::getSLEB128Size(*value) : llvm::getULEB128Size(*value)) > width)
      return false;
    auto* out = reinterpret_cast<std::uint8_t*>(&bytes_[begin]);
    return (is_signed ? llvm::encodeSLEB128(*value, out, width)
                      : llvm::encodeULEB128(*value, out, width)) == width;
  }

  bool rewrite_header() {
    if (const unsigned version = in_.getU16(at_); version != 2 && version != 3) return false;
    const std::uint64_t size = in_.getU32(at_);
    const std::uint64_t end = at_.tell() + size;
    in_.skip(at_, 2);
    line_base_ = llvm::SignExtend32<8>(in_.getU8(at_));
    line_range_ = in_.getU8(at_);
    first_special_ = in_.getU8(at_);
    if (line_range_ == 0 || first_special_ == 0 || first_special_ > llvm::dwarf::DW_LNS_set_isa + 1)
      return false;
    in_.skip(at_, first_special_ - 1);
    while (!in_.getCStrRef(at_).empty()) {  // the folders
    }
    for (const File& file : numbers_.files_) {
      if (in_.getCStrRef(at_) != file.name) return false;
      in_.getULEB128(at_);
      for (const std::uint64_t value : {file.seconds, file.size}) {
        if (!replace([&](std::int64_t) { return static_cast<std::int64_t>(value); }, false))
          return false;
      }
    }
    if (in_.getU8(at_) != 0 || at_.tell() > end) return false;
    // NVIDIA adds where the names of inlined functions start.
    in_.skip(at_, end - at_.tell());
    return true;
  }

  bool rewrite_rows(std::uint64_t end) {
    using namespace llvm::dwarf;
    std::int64_t stand_in = 1, real = 1;
    const auto real_step = [&](std::int64_t step) -> std::optional<std::int64_t> {
      if (step == 0) return 0;
      stand_in += step;
      const auto index = static_cast<std::size_t>(stand_in / spacing);
      if (stand_in % spacing != 0 || index >= numbers_.lines_.size()) return std::nullopt;
      return numbers_.lines_[index] - std::exchange(real, numbers_.lines_[index]);
    };
    while (at_ && at_.tell() < end) {
      const int code = in_.getU8(at_);
      if (code >= first_special_) {
        const int step = line_base_ + (code - first_special_) % line_range_;
        if (real_step(step) != step) return false;
      } else if (code == DW_LNS_extended_op) {
        if (in_.getBytes(at_, in_.getULEB128(at_)) == std::string(1, DW_LNE_end_sequence))
          stand_in = real = 1;
      } else if (code == DW_LNS_advance_line) {
        if (!replace(real_step, true)) return false;
      } else if (code == DW_LNS_fixed_advance_pc) {
        in_.getU16(at_);
      } else if (code == DW_LNS_advance_pc || code == DW_LNS_set_file ||
                 code == DW_LNS_set_column || code == DW_LNS_set_isa) {
        in_.getULEB128(at_);
      }
    }
    return at_.tell() == end;
  }

  const LineNumbers& numbers_;
  llvm::MutableArrayRef<char> bytes_;
  llvm::DataExtractor in_;
  llvm::DataExtractor::Cursor at_{0};
  int line_base_ = 0, line_range_ = 0, first_special_ = 0;
};

std::string LineNumbers::take_from(std::string_view ptx, Snapshot& snapshot) {
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::size_t> stand_ins;
  const std::string text = ptx::with_places(ptx, [&](ptx::Place place) {
    if (place.line == 0) return place;
    const auto [known, is_new] = stand_ins.try_emplace({place.file, place.line}, lines_.size());
    if (is_new) lines_.push_back(place.line);
    place.line = static_cast<std::uint32_t>(known->second % most_lines * spacing);
    return place;
  });
  const std::size_t tables = std::min(text.find("\t.file\t"), text.size());
  std::string out = text.substr(0, tables);
  for (const StringRef line : artifacts::split(std::string_view(text).substr(tables), "\n")) {
    out += line;
    if (starts_with(line, "\t.file\t")) {
      const std::string path = slice::unescaped(line.split('"').second.drop_back());
      const Snapshot::File& file = snapshot.get(path);
      files_.push_back({file_name_of(path),
                        static_cast<std::uint64_t>(file.modified_at / nanoseconds_per_second),
                        file.text.size()});
      out += cat(", ", UINT32_MAX, ", ", UINT32_MAX);
    }
    out += '\n';
  }
  return out;
}

bool LineNumbers::write_into(std::string& cubin) const {
  const auto elf = artifacts::ElfFile::open(cubin);
  if (!elf || lines_.size() > most_lines) return false;
  for (std::size_t i = 0; i < elf->header().e_shnum; ++i) {
    const Elf64_Shdr section = elf->section(i);
    const std::string_view name = elf->name_of(section);
    // From sm_100 on, a cubin holds its code a second time, and that has a table too.
    if (name != ".debug_line" && name != ".nv.merc.debug_line") continue;
    if (!elf->holds(section) ||
        !Table(*this, {&cubin[section.sh_offset], section.sh_size}).rewrite())
      return false;
  }
  return true;
}

}  // namespace kbuild::tool
