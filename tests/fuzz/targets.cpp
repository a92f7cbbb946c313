#include "targets.hpp"

#include <array>
#include <cstdlib>

#include "artifacts/canonical.hpp"
#include "artifacts/contract.hpp"
#include "artifacts/elf.hpp"
#include "artifacts/encoding.hpp"
#include "artifacts/fatbin.hpp"
#include "artifacts/pack.hpp"
#include "artifacts/program.hpp"
#include "backend/assemble/cut.hpp"
#include "backend/ptx/normalize.hpp"
#include "backend/ptx/split.hpp"
#include "call/numpy.hpp"
#include "commands/diff/machine_code.hpp"
#include "commands/run/npy.hpp"
#include "commands/tune/summary.hpp"
#include "package/reflect/dwarf.hpp"
#include "package/reflect/records.hpp"
#include "package/reflect/spelling.hpp"
#include "source/slice/slicer.hpp"
#include "support/files.hpp"
#include "tests/support/samples.hpp"

namespace kbuild::fuzz {
namespace {

using namespace artifacts;

void require(bool promise) {
  if (!promise) std::abort();
}

bool container(std::string_view input) {
  (void)read_container(input);
  const auto read = read_container(samples::resealed(std::string(input)));
  if (!read) return false;
  require(static_cast<bool>(
      read_container(write_container(read->kernel ? &*read->kernel : nullptr, read->unit_hash,
                                     read->unit ? &*read->unit : nullptr))));
  if (!read->kernel) return true;
  parameter_offsets(read->kernel->params);
  for (const Param& param : read->kernel->params) {
    for (const Field& leaf : leaves_of(Field::whole(param, 0, "p"), read->kernel->definitions))
      require(leaf.offset + leaf.size() <= param.size);
  }
  return true;
}

bool cutter(std::string_view input) {
  (void)tool::kernels_in_image(input);
  const auto cubins = tool::cut_kernels(input, {{"greet", {"$str"}}});
  for (const auto& [name, cubin] : cubins) {
    const auto elf = ElfFile::open(cubin);
    require(elf && is_whole_image(cubin));
  }
  return cubins.size() == 2;
}

bool pack(std::string_view input) {
  constexpr std::size_t checksum_at = 8, summed_from = 24, index_size_at = 40, header_size = 56;
  std::string bytes(input);
  if (bytes.size() >= header_size) {
    const std::size_t summed =
        header_size - summed_from + read_at<std::uint64_t>(bytes, index_size_at);
    bytes.replace(checksum_at, sizeof(Hash), bytes_of(Hash::of(input.substr(summed_from, summed))));
  }
  (void)Pack::open(input);
  const auto opened = Pack::open(bytes);
  for (std::size_t i = 0; opened && i < opened->size(); ++i) {
    opened->find(opened->path(i));
    if (const auto data = opened->data(i)) container(*data);
  }
  return static_cast<bool>(opened);
}

bool foreign(std::string_view input) {
  const auto images = read_fatbin(input);
  for (const Image& image : images.value_or(std::vector{Image{.code = std::string(input)}})) {
    if (!image.code.starts_with("\177ELF") || is_whole_image(image.code))
      bounds_in_image(image.code, "k");
  }
  return images.has_value();
}

bool contract(std::string_view input) {
  KernelInfo kernel = samples::Artifact().with_job();
  kernel.params.insert(kernel.params.begin() + 1, samples::integer("m"));
  kernel.contract = input;
  compilers_terms(input, {});
  const auto parsed = parse_contract(kernel);
  if (!parsed) return false;
  fixed_divisors_of_grid(*parsed);
  std::vector<Expression> all = parsed->requirements;
  all.insert(all.end(), parsed->grid.begin(), parsed->grid.end());
  if (parsed->params[2].extent) all.push_back(*parsed->params[2].extent);
  constexpr std::array<Integer, 5> edges{0, -1, 63, INT64_MIN, UINT64_MAX};
  for (const Expression& expression : all) {
    for (std::size_t i = 0; i < edges.size() * edges.size(); ++i) {
      std::vector values(kernel.params.size() + parsed->members.size(), edges[i / edges.size()]);
      values[0] = edges[i % edges.size()];
      const Integer value = evaluate(expression, values);
      require((value >= INT64_MIN && value <= UINT64_MAX) || value == no_value::overflow ||
              value == no_value::division_by_zero);
    }
  }
  return true;
}

bool dwarf(std::string_view input) { return !tool::read_dwarf(input).empty(); }

bool splitter(std::string_view input) {
  using namespace tool::ptx;
  const auto module = llvm::expectedToOptional(Module::parse(without_file_ids(input)));
  if (!module) return false;
  tool::ptx::Target target{&*module};
  for (std::size_t i = 0; i < module->symbols().size(); ++i) {
    if (module->symbols()[i].kind == Symbol::Kind::kernel) target.kernels.emplace_back(i);
  }
  std::size_t placed = 0;
  for (const tool::ptx::Unit& unit : split({target})) placed += unit.kernels.size();
  require(placed == target.kernels.size());
  tool::read_annotations(*module);
  with_unique_locals(input, *module, "id");
  with_paths(input, [](std::string_view path) { return std::string(path); });
  return true;
}

bool slicer(std::string_view input) {
  using tool::slice::Slicer;
  bool accepted = false;
  using enum tool::slice::Layout;
  for (const auto layout : {by_words, by_lines, as_source}) {
    auto cut = llvm::expectedToOptional(Slicer::of(input, layout));
    if (!cut) continue;
    accepted = true;
    // Declarations follow one another, so that none is lost or printed twice.
    tool::slice::Index end = 0;
    for (const tool::slice::Entry& entry : cut->outline().entries) {
      require(entry.begin >= end && entry.end >= entry.begin);
      end = entry.end;
    }
    require(end <= cut->outline().tokens.size());
    const llvm::BitVector all = cut->everything().entries;
    if (const auto groups = llvm::expectedToOptional(cut->groups({}))) {
      for (const tool::slice::Slice& group : *groups) require(!group.entries.test(all));
    }
    llvm::consumeError(cut->groups({{"_Z1kILi1EEvv", "k", "k<1>"}}).takeError());
    cut->listing();
    cut->before("S f;");
    cut->own_names();
  }
  return accepted;
}

bool mangled(std::string_view input) {
  symbol_stem(input);
  tool::read_probe(std::string(input));
  if (const TermPtr type = parse_mangled_type(input)) canonical(*type);
  const TermPtr entity = parse_mangled_symbol(input);
  if (!entity) return false;
  for (const TermPtr& part : entity->parts) {
    canonical(*part);
    tool::cpp_spelling(*part);
  }
  require(tool::shortened(tool::readable_name(*entity->parts[0])).size() < 100);
  return true;
}

bool archs(std::string_view input) {
  const std::vector supported{*parse_arch("sm_80"), *parse_arch("sm_90"), *parse_arch("sm_90a"),
                              *parse_arch("sm_100f")};
  const auto list = parse_arch_list(input, supported, supported);
  if (!list) return false;
  require(*parse_arch_list(join(*list, ",", std::mem_fn(&Arch::name)), supported, {}) == *list);
  return true;
}

bool npy(std::string_view input) {
  const auto array = llvm::expectedToOptional(tool::NpyArray::parse(input));
  if (!array) return false;
  std::vector<std::byte> elements(array->data.size());
  array->copy_to(elements);
  const std::string written =
      detail::write_npy(array->kind, array->item_size, array->shape, elements);
  require(llvm::cantFail(tool::NpyArray::parse(written)).shape == array->shape);
  return true;
}

bool tuning(std::string_view input) {
  const auto parsed = llvm::expectedToOptional(tool::Tuning::parse(input));
  if (!parsed) return false;
  for (const tool::TuningTable& table : parsed->tables) tool::summary_of(table, {});
  tool::chart_of(*parsed);
  require(llvm::cantFail(tool::Tuning::parse(parsed->text())).tables.size() ==
          parsed->tables.size());
  return true;
}

constexpr const char* ptx_seed = R"(.version 8.0
.target sm_90
.file 1 "src/a.cu"
.extern .shared .align 16 .b8 tile[];
.global .align 4 .u32 _ZN33_INTERNAL_12345678_4_a_cu_abcdef015callsE = 1;
.global .align 1 .b8 $str$1[3] = {104, 105};
.func (.param .b32 r) _Z17kbuild_annotationPi() { mov.u64 %rd1, $str$1; }
.global .u64 table[1] = {_Z17kbuild_annotationPi};
.visible .entry _Z1aPf(.param .u64 p, .param .align 16 .b8 q[32]) .maxntid 128, 1, 1
{ $L__BB3_1: ld.global.u64 %rd1, [table]; /* } */ prototype_2 : .callprototype ()_ (); }
.entry b() .reqnctapercluster 2 { call.uni (r), _Z17kbuild_annotationPi; } // end
)";

constexpr const char* dwarf_seed = R"(.section .debug_abbrev {
.b8 1,17,1,3,8,0,0,2,13,0,73,19,56,10,0,0,0
}
.section .debug_info {
.b32 20
.b8 2,0
.b32 .debug_abbrev
.b8 8,1,97,0,2
.b32 11
.b8 2,35,4,0
})";

constexpr const char* slicer_seed = R"seed(# 1 "cuda0/a.h" 3
namespace n { inline namespace v { template <class T, int N = (1 > 2)> struct B { B(T) : x{} {}
friend auto f(B) { return 1'0_k; } operator T() const; T x : 3; }; B(int) -> B<long>; } }
# 3 "src/a.cu"
#pragma pack(push, 1)
namespace m = n::v; using namespace m; typedef struct { union { int a; }; } S, *(*P)[2];
enum class E : int { a, b = 1 << 2 }; template <> B<S>::operator S() const try {} catch (...) {}
extern "C" { __attribute__((device)) int v = 1, w[2] = {}; } static_assert(sizeof(S), R"x(")x");
template <int N> requires(N > 0) __attribute__((global)) void k() { for (auto [a] : {v}) static int s; }
void go() { [](auto c) { k<1><<<1, 1>>>(); }(1); } S operator+(S, const B<int>&) noexcept;
__attribute__((global)) void plain(S s) { s + 1; __builtin_LINE(); } template struct B<char>;
)seed";

}  // namespace

std::vector<Target> targets() {
  samples::Artifact artifact("pkg::mod::fn", {"compute_90a", "compute_80"});
  artifact.unit.images[0].variables.push_back({"gain", "gain", 4});
  samples::Artifact cubin("pkg::mod::fn", {"sm_90"});
  cubin.unit.images[0].code = "\177ELF" + std::string(188, '\0');
  samples::Artifact with_struct;
  with_struct.with_job();
  const std::map<std::string, std::string> members{{"pkg/a.bin", artifact.bytes()},
                                                   {"pkg/b.bin", cubin.bytes()}};
  return {
      {"container", container, {artifact.bytes(), cubin.bytes(), with_struct.bytes()}},
      {"cutter",
       cutter,
       {llvm::cantFail(tool::read_file(SEED_FOLDER "/sm_90.cubin")),
        llvm::cantFail(tool::read_file(SEED_FOLDER "/sm_100.cubin"))}},
      {"dwarf", dwarf, {dwarf_seed}},
      {"pack", pack, {write_pack(members), *write_compressed_pack(members)}},
      {"foreign",
       foreign,
       {write_fatbin(cubin.unit.images),
        write_fatbin(
            {{{*parse_arch("compute_90"), {}, ".version 8.0 .entry k() .reqntid 4, 2 {}"}}})}},
      {"contract",
       contract,
       {"(n, m, x?[== n * m << 2], job) job.x[job.sizes[1] * Tile] disjoint(x, job.x) "
        "grid(ceil_div(n, m * block.x + sm_count), min(n % m, -~m)) block(0x20u) "
        "aligned(x, 16) shared(4) cluster(2) requires(n > 0 && !m ? n / m : max(n ^ m, 1))"}},
      {"ptx", splitter, {ptx_seed}},
      {"slicer", slicer, {slicer_seed}},
      {"mangled",
       mangled,
       {"_ZN2ns3sumIfLi256EJiPKcEEEvPKT_PS3_mDpT1_",
        "_Z1kIXadL_Z5halvefEEEvPFffEPA4_fM1SiZ4mainEUliE_",
        "_ZN6kbuild6record5probeILi0ENS0_5ProbeIJNS0_6ParamsIJNS0_5ParamIPfLm4ELm4EEEEEEEEEEE"}},
      {"archs", archs, {"80;90a-real,compute_100f 9.0+PTX", "all-major,native,90-virtual"}},
      {"tuning",
       tuning,
       {"kbuild tuning 1\n# x\nfamily m::f T=f32\ngpu 90 cold A B\nshape n=1 'x=a b'\nshape n=-64\n"
        "f_1 0a 1.5~2% -\nf_2 0b ? 100~0%\nf_3 0c rejected y: wrong\n"}},
      {"npy",
       npy,
       {detail::write_npy('f', 4, {2, 3}, std::vector<std::byte>(24)),
        cat("\x93NUMPY\2", std::string("\0\x37\0\0\0", 5),
            "{'descr':'>c8','fortran_order':True,'shape':(2,1,2)}   ", std::string(32, 'x'))}},
  };
}

}  // namespace kbuild::fuzz
