#include "plan/project_flags.hpp"

#include <llvm/Support/Regex.h>

#include "support/error.hpp"

namespace kbuild::tool {
namespace {

bool is_one_of(const std::string& flag, std::string_view pattern) {
  return llvm::Regex(cat("^(", pattern, ")$")).match(flag);
}

constexpr std::string_view unwanted_with_value =
    "-arch|--gpu-architecture|-code|--gpu-code|-gencode|--generate-code|-o|--output-file|-odir|"
    "--output-directory|-MF|-MT|--dependency-output|-t|--threads|-Xlinker|--linker-options|"
    "-Xarchive|-Xfatbin|-Xclang|-cudart|--cudart|-target|--target|--param";

constexpr std::string_view unwanted =
    "-E|-M|-MM|-MD|-MMD|-MP|--?(ptx|cubin|fatbin|dryrun|optix-ir|lto|shared|verbose|coverage)|-v|"
    "-dlto|--dlink-time-opt|-t[0-9]+|-pedantic.*|-pipe|-pg|-stdlib=.*|-Q.*|-O[sgz]|-Ofast|"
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

}  // namespace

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
