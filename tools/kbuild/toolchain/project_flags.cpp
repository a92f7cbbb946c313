#include "toolchain/project_flags.hpp"

#include <llvm/Support/Regex.h>

namespace kbuild::tool {
namespace {

bool is_one_of(const std::string& flag, std::string_view pattern) {
  return llvm::Regex(cat("^(", pattern, ")$")).match(flag);
}

constexpr std::string_view unwanted_with_value =
    "-o|--output-file|-odir|--output-directory|-MF|-MT|--dependency-output|-Xlinker|--linker-"
    "options|"
    "-Xarchive|-Xfatbin|-Xclang|-cudart|--cudart|-target|--target|--param";

constexpr std::string_view unwanted =
    "-E|-M|-MM|-MD|-MMD|-MP|--?(ptx|cubin|fatbin|dryrun|optix-ir|lto|shared|verbose|coverage)|-v|"
    "-dlto|--dlink-time-opt|-pedantic.*|-pipe|-pg|-stdlib=.*|-Q.*|-O[sgz]|-Ofast|"
    "-g(gdb|dwarf|split|line|no-|z|[0-9]).*|--?std=(c|gnu)([0-9][0-9x]|\\+\\+(2[3-9b-z]|98))";

constexpr std::string_view with_value =
    "-X(compiler|ptxas|cudafe|cicc|nvlink)|--(compiler|ptxas|cudafe|cicc|nvlink)-options";

// These begin as the host compiler's do.
constexpr std::string_view nvccs_own =
    "-(ftz|fmad|maxrregcount|ftemplate-[a-z-]+)(=.*)?|-fdevice-.*|-forward-unknown-.*|-m64|"
    "-Wno-deprecated-(gpu-targets|declarations)|-Wreorder|-Wdefault-stream-launch|"
    "-Wmissing-launch-bounds|-Wext-lambda-captures-this";

constexpr std::string_view nvccs_kinds_of_error =
    "((all-warnings|cross-execution-space-call|reorder|default-stream-launch|missing-launch-bounds|"
    "ext-lambda-captures-this|deprecated-declarations),?)+";

// They change types or predefined macros, and both gcc and clang know them.
constexpr std::string_view hosts_meaning =
    "-f(no-)?((un)?signed-char|short-enums|short-wchar|exceptions|rtti|fast-math|char8_t|"
    "ms-extensions|openmp)|-pthread|-march=.*|-mcpu=.*|-m(no-)?(s?sse|avx|fma|f16c|bmi|amx).*";

llvm::Error add_images(std::vector<std::string>& images, llvm::StringRef compiled_as,
                       const std::vector<std::string>& codes) {
  for (const llvm::StringRef code : codes) {
    const auto [kind, number] = code.split('_');
    if (kind == "lto") continue;
    if (number != compiled_as.split('_').second) {
      return usage_error("the project's flags make ", code.str(), " from ", compiled_as.str(),
                         ", but kbuild compiles each image for its own architecture; name them ",
                         "with --arch, or ARCHITECTURES in CMake");
    }
    images.push_back(code.str());
  }
  return llvm::Error::success();
}

}  // namespace

Expected<std::vector<std::string>> archs_of(const std::vector<NvccArgument>& flags) {
  static const llvm::Regex both_parts("^\"?arch=([a-z0-9_]+),code=(.+)$");
  std::vector<std::string> images, codes;
  std::string arch;
  for (const NvccArgument& flag : flags) {
    llvm::SmallVector<llvm::StringRef> parts;
    if (flag.is({"gpu-architecture"})) {
      arch = flag.value;
    } else if (flag.is({"gpu-code"})) {
      llvm::append_range(codes, listed_names(flag.value));
    } else if (both_parts.match(flag.value, &parts)) {
      KBUILD_CHECK(add_images(images, parts[1], listed_names(parts[2])));
    } else {
      return usage_error("the project's flag ", flag.word(), " is not arch=ARCH,code=CODE");
    }
  }
  KBUILD_CHECK(add_images(images, arch, codes));
  // Alone, -arch=sm_90 means the cubin and its PTX, as 90 does for --arch.
  if (codes.empty() && !arch.empty())
    images.push_back(arch.substr(arch.starts_with("sm_") ? 3 : 0));
  return images;
}

std::vector<std::string> flags_for_kernels(const std::vector<std::string>& projects) {
  std::vector<std::string> kept;
  for (std::size_t i = 0; i < projects.size(); ++i) {
    const std::string& flag = projects[i];
    const std::string next = i + 1 < projects.size() ? projects[i + 1] : "";
    const std::string name = flag.substr(0, flag.find('='));
    if (is_one_of(name, unwanted_with_value)) {
      i += name == flag ? 1 : 0;
    } else if (is_one_of(flag, with_value)) {
      kept.insert(kept.end(), {flag, next});
      ++i;
    } else if (is_one_of(name, "--?Werror")) {
      // Without one of nvcc's kinds it is the host compiler's.
      const std::string kinds = name == flag ? next : flag.substr(name.size() + 1);
      if (!is_one_of(kinds, nvccs_kinds_of_error)) continue;
      kept.push_back("-Werror=" + kinds);
      i += name == flag ? 1 : 0;
    } else if (is_one_of(flag, hosts_meaning)) {
      kept.push_back("-Xcompiler=" + flag);
    } else if (is_one_of(flag, unwanted)) {
      continue;
    } else if (is_one_of(flag, R"(--?std=gnu\+\+.*)")) {
      kept.push_back("-std=c" + flag.substr(flag.find('+')));
    } else if (!is_one_of(flag, "-[Wfm].*") || is_one_of(flag, nvccs_own)) {
      kept.push_back(flag);
    }
  }
  return kept;
}

}  // namespace kbuild::tool
