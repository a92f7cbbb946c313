#include "commands/diff/machine_code.hpp"

#include <llvm/ADT/StringMap.h>
#include <llvm/Support/MathExtras.h>

#include <map>

#include "artifacts/bounds.hpp"
#include "artifacts/elf.hpp"
#include "artifacts/encoding.hpp"

namespace kbuild::tool {
namespace {

using artifacts::CubinAttribute;
using artifacts::ElfFile;
using artifacts::read_at;

// The kinds of attribute, by nvdisasm's names for them.
constexpr char frame_size = 0x11;
constexpr char min_stack_size = 0x12;
constexpr char kparam_info = 0x17;
constexpr char regcount = 0x2f;
constexpr char annotations = 0x55;

constexpr unsigned char entry_flag = 0x10;  // in a symbol's `st_other`
// From sm_80 on, a block has this much more shared memory than it asks for. From sm_90 on, the
// cubin counts that in.
constexpr std::uint64_t reserved_shared = 1024;

/// ptxas marks each instruction that spills or refills. Its opcode and width are alike from sm_70
/// on.
std::uint64_t spilled_bytes(std::string_view marks, std::string_view code) {
  constexpr std::uint32_t spill_mark = 1;
  constexpr std::array<std::uint64_t, 8> widths{1, 1, 2, 2, 4, 8, 16, 32};
  std::uint64_t bytes = 0;
  for (std::size_t at = 0;
       at + 8 <= marks.size() && read_at<std::uint32_t>(marks, at) == spill_mark; at += 8) {
    const std::size_t place = read_at<std::uint32_t>(marks, at + 4);
    if (place + 16 > code.size()) continue;
    const unsigned opcode = read_at<std::uint16_t>(code, place) & 0xFFFU;
    const bool is_local_access = opcode == 0x387 || opcode == 0x983;
    if (is_local_access) bytes += widths.at(read_at<std::uint16_t>(code, place + 8) >> 9U & 7U);
  }
  return bytes;
}

class CubinReader {
 public:
  CubinReader(const ElfFile& elf, artifacts::Arch arch) : elf_(elf), arch_(arch) {
    for (std::size_t i = 0; i < elf.section_count(); ++i)
      sections_[elf.name_of(elf.section(i))] = elf.section(i);
    for (const auto& [kind, data] : artifacts::attributes_in(bytes_of(".nv.info"))) {
      if (data.size() == 8)
        by_symbol_[{kind, read_at<std::uint32_t>(data, 0)}] = read_at<std::uint32_t>(data, 4);
    }
  }

  std::vector<KernelCode> kernels() {
    const std::string_view table = bytes_of(".symtab");
    const std::string_view names = elf_.bytes_of(elf_.section(sections_.lookup(".symtab").sh_link));
    std::vector<KernelCode> found;
    for (std::size_t index = 0; index < table.size() / sizeof(Elf64_Sym); ++index) {
      const auto symbol = read_at<Elf64_Sym>(table, index * sizeof(Elf64_Sym));
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_other & entry_flag) != 0 &&
          symbol.st_shndx != SHN_UNDEF)
        found.push_back(kernel_at(index, std::string(artifacts::string_at(names, symbol.st_name))));
    }
    return found;
  }

 private:
  std::string_view bytes_of(const std::string& section) const {
    return elf_.bytes_of(sections_.lookup(section));
  }

  /// ptxas does so from CUDA 12.6 on. Before ABI 8, the ELF's version is the toolkit's.
  bool marks_spills() const {
    const Elf64_Ehdr header = elf_.header();
    return arch_.capability >= 70 &&
           (header.e_ident[EI_ABIVERSION] >= 8 || header.e_version >= 126);
  }

  KernelCode kernel_at(std::size_t index, const std::string& symbol) {
    const std::string_view code = bytes_of(".text." + symbol);
    const std::vector<CubinAttribute> attributes =
        artifacts::attributes_in(bytes_of(".nv.info." + symbol));
    KernelCode kernel{symbol, index};
    CodeFigures& figures = kernel.figures;
    figures.size = code.size();
    figures.registers = by_symbol_[{regcount, index}];
    // A recursive kernel has no least stack, and says so with all bits set.
    const std::uint32_t least_stack = by_symbol_[{min_stack_size, index}];
    figures.stack =
        std::max(by_symbol_[{frame_size, index}], least_stack != UINT32_MAX ? least_stack : 0);
    figures.shared = sections_.lookup(".nv.shared." + symbol).sh_size;
    if (arch_.capability >= 90 && figures.shared >= reserved_shared &&
        elf_.header().e_type == ET_EXEC)
      figures.shared -= reserved_shared;
    for (const auto& [kind, data] : attributes) {
      if (kind == annotations) figures.spills += spilled_bytes(data, code);
      // They come last first, each with its size in the top 14 bits.
      if (kind == kparam_info && data.size() == 12)
        kernel.parameter_sizes.insert(kernel.parameter_sizes.begin(),
                                      read_at<std::uint32_t>(data, 8) >> 18U);
    }
    kernel.has_spill_marks = marks_spills();
    if (!kernel.has_spill_marks) figures.spills = figures.stack;
    kernel.max_threads = artifacts::bounds_of_attributes(attributes).max_threads;
    kernel.hash = artifacts::Hash::of(artifacts::encode(
        artifacts::Hash::of(code), artifacts::Hash::of(bytes_of(".nv.constant2." + symbol))));
    return kernel;
  }

  const ElfFile& elf_;
  artifacts::Arch arch_;
  llvm::StringMap<Elf64_Shdr> sections_;
  std::map<std::pair<char, std::size_t>, std::uint32_t> by_symbol_;
};

/// Without comments and line numbers. Labels and symbols hold the function's place in its file, or
/// a hash of that file's path, so each is numbered by its first use.
std::string comparable_ptx(std::string_view text) {
  std::string out;
  llvm::StringMap<std::size_t> numbers;
  const auto is_of_name = [](char c) { return artifacts::is_word_char(c) || c == '$'; };
  for (llvm::StringRef line : artifacts::split(text, "\n")) {
    line = line.split("//").first.trim();
    if (line.empty() || starts_with(line, ".loc\t") || starts_with(line, ".loc ")) continue;
    while (!line.empty()) {
      const llvm::StringRef word = line.take_while(is_of_name);
      const bool is_symbol =
          word.size() > 1 && (word[0] == '$' || word[0] == '_' || starts_with(word, "prototype_"));
      const std::size_t length = std::max<std::size_t>(word.size(), 1);
      if (is_symbol) {
        out += cat('$', numbers.try_emplace(word, numbers.size()).first->second);
      } else {
        out += line.take_front(length);
      }
      line = line.drop_front(length);
    }
    out += '\n';
  }
  return out;
}

std::vector<KernelCode> kernels_in_ptx(llvm::StringRef ptx) {
  constexpr std::string_view directive = ".entry ";
  std::vector<KernelCode> found;
  for (std::size_t at = ptx.find(directive); at != llvm::StringRef::npos;
       at = ptx.find(directive, at + 1)) {
    const std::size_t body = ptx.find_first_of("{;", at);
    if (body == llvm::StringRef::npos || ptx[body] == ';') continue;
    std::size_t end = body + 1;
    for (int depth = 1; depth > 0 && end < ptx.size(); ++end)
      depth += int{ptx[end] == '{'} - int{ptx[end] == '}'};
    const llvm::StringRef text = ptx.slice(at + directive.size(), end);
    KernelCode& kernel = found.emplace_back(KernelCode{text.split('(').first.trim().str()});
    kernel.ptx = comparable_ptx(text);
    kernel.figures.size = kernel.ptx.size();
    kernel.hash = artifacts::Hash::of(kernel.ptx);
    at = end - 1;
  }
  return found;
}

/// What one multiprocessor holds.
struct Multiprocessor {
  int capability;
  std::uint64_t warps, blocks, shared_kibibytes;
};
constexpr std::array<Multiprocessor, 13> multiprocessors{{
    {70, 64, 32, 96},
    {72, 64, 32, 96},
    {75, 32, 16, 64},
    {80, 64, 32, 164},
    {86, 48, 16, 100},
    {87, 48, 16, 164},
    {89, 48, 24, 100},
    {90, 64, 32, 228},
    {100, 64, 32, 228},
    {103, 64, 32, 228},
    {110, 48, 24, 228},
    {120, 48, 24, 100},
    {121, 48, 24, 100},
}};

}  // namespace

std::optional<std::vector<KernelCode>> kernels_in_image(std::string_view image) {
  if (!image.starts_with(ELFMAG)) return kernels_in_ptx(image);
  const auto elf = ElfFile::open(image);
  return elf ? std::optional(CubinReader(*elf, arch_of_cubin(image)).kernels()) : std::nullopt;
}

artifacts::Arch arch_of_cubin(std::string_view cubin) {
  if (cubin.size() < sizeof(Elf64_Ehdr)) return {};
  const auto header = read_at<Elf64_Ehdr>(cubin, 0);
  const unsigned shift = header.e_ident[EI_ABIVERSION] < 8 ? 0 : 8;
  return {artifacts::Arch::Code::cubin,
          static_cast<std::uint16_t>(header.e_flags >> shift & 0xFFU)};
}

std::optional<std::uint64_t> occupancy_of(int capability, std::uint64_t registers,
                                          std::uint64_t shared, std::uint64_t threads) {
  const auto* const own =
      std::ranges::find(multiprocessors, capability, &Multiprocessor::capability);
  if (own == multiprocessors.end() || threads == 0) return std::nullopt;
  const std::uint64_t warps = llvm::divideCeil(threads, 32);
  // Each quarter of a multiprocessor has 16,384 registers, and a thread takes them in eights.
  const std::uint64_t warps_by_registers =
      4 * (16384 / (32 * llvm::alignTo(std::max<std::uint64_t>(registers, 1), 8)));
  const std::uint64_t taken =
      capability >= 80 ? llvm::alignTo(shared + reserved_shared, 128) : llvm::alignTo(shared, 256);
  const std::uint64_t blocks =
      std::min({own->blocks, std::min(own->warps, warps_by_registers) / warps,
                own->shared_kibibytes * 1024 / std::max<std::uint64_t>(taken, 1)});
  return 100 * blocks * warps / own->warps;
}

}  // namespace kbuild::tool
