#include "launcher/host_object.hpp"

#include <llvm/Support/MathExtras.h>

#include "artifacts/elf.hpp"
#include "backend/nvcc/commands.hpp"
#include "backend/ptx/words.hpp"
#include "support/replace.hpp"

namespace kbuild::tool::launcher {
namespace {

using artifacts::bytes_of;
using artifacts::ElfFile;
using llvm::StringRef;

/// cudafe++ gives unnamed namespaces a name, with an id of the source's path in it. This stands for
/// that id until the object is finished, and is as long as a hash.
constexpr std::string_view blank_id = "kbuild0kbuild0kbuild0kbuild00000";

/// What cudafe++ writes in a kernel template's body. A stub replaces it for each instance.
constexpr std::string_view body_without_stub = "::cudaLaunchKernel(0, 0, 0, 0, 0, 0);";
constexpr std::string_view witness_section = ".kbuild.lacks_kernel";

/// Stands where fatbinary's output would. `kbuild_modules` holds their number, and then the module
/// of each registration. The first module comes last, since the runtime's managed variables go by
/// the last.
constexpr std::string_view registration = R"(#pragma GCC system_header
#include "fatbinary_section.h"
#define KBUILD_TEXT(x) #x
#define KBUILD_NUMBER(x) KBUILD_TEXT(x)
__asm__(".pushsection .nv_fatbin, \"a\"\n.balign 8\nfatbinData: .quad 0\n.popsection\n"
        ".pushsection .nvFatBinSegment, \"aw\"\n.balign 8\nkbuild_fatbins:\n"
        ".long " KBUILD_NUMBER(FATBINC_MAGIC) ", " KBUILD_NUMBER(FATBINC_VERSION) "\n"
        ".quad fatbinData, 0\n.popsection\n"
        ".pushsection .rodata.kbuild_modules, \"a\"\n.balign 4\nkbuild_modules: .long 0\n.popsection\n"
        ".pushsection .bss.kbuild_handles, \"aw\"\n.balign 8\nkbuild_handles: .zero 8\n.popsection\n");
extern "C" {
extern const __fatBinC_Wrapper_t kbuild_fatbins[];
extern const unsigned kbuild_modules[];
extern void** kbuild_handles[];
}
static unsigned kbuild_module, kbuild_registration;
static __attribute__((noinline, unused)) bool kbuild_is_in_module() {
  return kbuild_modules[++kbuild_registration] == kbuild_module;
}
static void kbuild_unregister() {
  for (unsigned i = 0; i < kbuild_modules[0]; ++i) __cudaUnregisterFatBinary(kbuild_handles[i]);
}
static void kbuild_register(void (*entities)(void**)) {
  for (kbuild_module = kbuild_modules[0]; kbuild_module-- > 0;) {
    __cudaFatCubinHandle = __cudaRegisterFatBinary((void*)&kbuild_fatbins[kbuild_module]);
    kbuild_handles[kbuild_module] = __cudaFatCubinHandle;
    kbuild_registration = 0;
    entities(__cudaFatCubinHandle);
    __cudaRegisterFatBinaryEnd(__cudaFatCubinHandle);
  }
  atexit(kbuild_unregister);
}
#undef __cudaRegisterBinary
#define __cudaRegisterBinary(entities) kbuild_register(entities)
enum { kbuild_counter_before = __COUNTER__ };
#define KBUILD_IF_IN_MODULE if ((void)__COUNTER__, kbuild_is_in_module())
#define __cudaRegisterFunction(...) KBUILD_IF_IN_MODULE __cudaRegisterFunction(__VA_ARGS__)
#define __cudaRegisterVar(...) KBUILD_IF_IN_MODULE __cudaRegisterVar(__VA_ARGS__)
#define __cudaRegisterManagedVar(...) KBUILD_IF_IN_MODULE __cudaRegisterManagedVar(__VA_ARGS__)
)";

StringRef after_first_parentheses(StringRef text) {
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '(') ++depth;
    if (text[i] == ')' && --depth == 0) return text.drop_front(i + 1);
  }
  return {};
}

/// Reads `__cudaRegisterEntry(handle, (address), SYMBOL, (bound));` and
/// `__cudaRegisterVariable(handle, __shadow_var(SYMBOL,::name), ...);`.
Expected<std::vector<std::string>> registered_in(StringRef stubs) {
  std::vector<std::string> symbols;
  for (const StringRef rest : llvm::drop_begin(llvm::split(stubs, "__cudaRegister"))) {
    const auto [what, arguments] = rest.split(';').first.split('(');
    if (what == "Entry") {
      symbols.push_back(
          after_first_parentheses(arguments).split(',').second.split(',').first.trim().str());
    } else if (what == "Variable" || what == "ManagedVariable") {
      symbols.push_back(arguments.split("__shadow_var(").second.split(',').first.trim().str());
    } else if (what != "Binary" && what != "All") {
      return failure("its stubs register a kind of thing that kbuild does not know: ", what.str());
    }
  }
  return symbols;
}

/// The stubs of kernels in unnamed namespaces are external too, and slices have no id in theirs.
std::string with_blank_ids(std::string_view stubs) {
  return ptx::rename_all(stubs, [](StringRef name) {
    const bool is_own = name.contains("_GLOBAL__N_") || name.contains("_INTERNAL");
    return is_own && starts_with(name, "__device_stub_") ? cat(name.str(), blank_id)
                                                         : std::string();
  });
}

std::optional<std::size_t> index_of(const ElfFile& elf, std::string_view name) {
  for (std::size_t i = 0; i < elf.section_count(); ++i) {
    if (elf.name_of(elf.section(i)) == name) return i;
  }
  return std::nullopt;
}

/// A linker refuses two objects that have the same such name, and so any two that are the same.
bool has_strong_name(const ElfFile& elf) {
  const std::string_view symbols = elf.section_named(".symtab").value_or("");
  const std::string_view names = elf.section_named(".strtab").value_or("");
  for (std::size_t at = 0; at + sizeof(Elf64_Sym) <= symbols.size(); at += sizeof(Elf64_Sym)) {
    const auto symbol = artifacts::read_at<Elf64_Sym>(symbols, at);
    if (ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL && symbol.st_shndx != SHN_UNDEF &&
        !StringRef(artifacts::string_at(names, symbol.st_name)).contains(blank_id))
      return true;
  }
  return false;
}

/// Moves a section to the end of the file, with new contents. Nothing else moves.
llvm::Error refill(std::string& file, std::string_view name, std::string_view bytes) {
  const ElfFile elf = *ElfFile::open(file);
  const std::optional<std::size_t> index = index_of(elf, name);
  if (!index) return failure("the host compiler's object has no section ", name);
  Elf64_Shdr section = elf.section(*index);
  section.sh_size = bytes.size();
  const std::size_t place = elf.header().e_shoff + *index * sizeof section;
  if (section.sh_type != SHT_NOBITS) {
    section.sh_offset = llvm::alignTo(file.size(), alignof(Elf64_Rela));
    file.resize(section.sh_offset);
    file += bytes;
  }
  file.replace(place, sizeof section, bytes_of(section));
  return llvm::Error::success();
}

}  // namespace

Expected<HostText> HostText::of(const Recipe& recipe, std::string_view text,
                                std::string_view module_id, std::string_view stubs) {
  const Stage& front_end = *recipe.first(Stage::Role::front_end);
  const std::string stub_name = front_end.value_of("--stub_file_name");
  const std::string fatbin_name = recipe.first(Stage::Role::cicc)->value_of("--include_file_name");
  const StringRef all = text;
  if (module_id.empty() ||
      (all.contains("__wrapper__device_stub_") && !all.contains(body_without_stub)))
    return failure("cudafe++ writes a form that kbuild does not know");
  const std::string witness =
      cat(body_without_stub, " __asm__(\".pushsection ", witness_section, "\\n.popsection\");");
  HostText host;
  host.registered = KBUILD_TRY(registered_in(stubs));
  host.files[recipe.stages.back().inputs[0]] =
      replaced(replaced(text, body_without_stub, witness), module_id, cat('_', blank_id));
  host.files[fatbin_name] = registration;
  host.files[stub_name] =
      replaced(replaced(with_blank_ids(stubs), "\"kbuild.fatbin.c\"", cat('"', fatbin_name, '"')),
               "\"unit.stub\"", cat('"', stub_name, '"'));
  // The host compiler confirms that it has met as many registrations as were read here.
  host.files[stub_name] += cat("extern char kbuild_has_all[__COUNTER__ - kbuild_counter_before == ",
                               host.registered.size() + 1, " ? 1 : -1];\n");
  if (host.files.size() != recipe.stages.back().inputs.size())
    return failure("the host compiler reads files that kbuild does not know");
  return host;
}

Expected<HostObject> HostObject::open(std::string bytes) {
  if (!ElfFile::open(bytes)) return failure("the host compiler's object is not in ELF");
  return HostObject(std::move(bytes));
}

bool HostObject::lacks_kernel() const {
  return index_of(*ElfFile::open(bytes_), witness_section).has_value();
}

bool HostObject::needs_place() const {
  return StringRef(bytes_).contains(blank_id) && !has_strong_name(*ElfFile::open(bytes_));
}

Expected<std::string> HostObject::finish(const std::vector<std::string>& fatbins,
                                         const std::vector<std::uint32_t>& homes,
                                         std::string_view place) && {
  const ElfFile elf = *ElfFile::open(bytes_);
  const std::string_view wrapper = elf.section_named(".nvFatBinSegment").value_or("");
  const std::string_view first = elf.section_named(".rela.nvFatBinSegment").value_or("");
  if (first.size() != sizeof(Elf64_Rela))
    return failure("the host compiler's object has a form that kbuild does not know");
  std::string data, wrappers, relocations;
  for (const std::string& fatbin : fatbins) {
    auto relocation = artifacts::read_at<Elf64_Rela>(first, 0);
    relocation.r_offset += wrappers.size();
    relocation.r_addend += static_cast<std::int64_t>(data.size());
    relocations += bytes_of(relocation);
    wrappers += wrapper;
    data += fatbin;
    data.resize(llvm::alignTo(data.size(), sizeof(std::uint64_t)));
  }
  std::string modules(bytes_of(static_cast<std::uint32_t>(fatbins.size())));
  for (const std::uint32_t home : homes) modules += bytes_of(home);

  const Hash id = Hash::of(artifacts::encode(Hash::of(bytes_), Hash::of(data), std::string(place)));
  std::string file = replaced(bytes_, blank_id, id.hex());
  KBUILD_CHECK(refill(file, ".nv_fatbin", data));
  KBUILD_CHECK(refill(file, ".nvFatBinSegment", wrappers));
  KBUILD_CHECK(refill(file, ".rela.nvFatBinSegment", relocations));
  KBUILD_CHECK(refill(file, ".rodata.kbuild_modules", modules));
  KBUILD_CHECK(
      refill(file, ".bss.kbuild_handles", std::string(fatbins.size() * sizeof(void*), '\0')));
  return file;
}

}  // namespace kbuild::tool::launcher
