#include "toolchain/toolkit.hpp"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>
#include <llvm/Support/Regex.h>

#include <set>

#include "kbuild/device.hpp"
#include "support/machine.hpp"
#include "toolchain/dry_run.hpp"

namespace kbuild::tool {
namespace {

namespace fs = llvm::sys::fs;

#ifdef __aarch64__
constexpr std::string_view target_folder = "targets/sbsa-linux";
#else
constexpr std::string_view target_folder = "targets/x86_64-linux";
#endif

/// The folders that stand for a toolkit's root. CUDA 13's wheels share one, and CUDA 12's have one
/// each.
std::vector<std::string> prefixes(const std::string& root) {
  std::vector<std::string> folders{cat(root, '/', target_folder), root};
  for (const char* wheel : {"cu13", "cuda_nvcc", "cuda_nvrtc", "cuda_runtime", "cuda_cccl"}) {
    folders.push_back(cat(root, '/', wheel));
  }
  std::erase_if(folders, [](const std::string& folder) { return !fs::is_directory(folder); });
  return folders;
}

std::string first_file(const std::vector<std::string>& folders,
                       std::initializer_list<const char*> names) {
  for (const char* name : names) {
    for (const std::string& folder : folders) {
      std::string path = cat(folder, '/', name);
      if (fs::exists(path)) return path;
    }
  }
  return {};
}

std::string library(const std::vector<std::string>& folders, std::string_view name) {
  for (const std::string& folder : folders) {
    for (const char* lib : {"lib64", "lib", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu"}) {
      for (const std::string& file : list_folder(cat(folder, '/', lib))) {
        if (file.starts_with(name)) return real_path(cat(folder, '/', lib, '/', file));
      }
    }
  }
  return {};
}

/// pip puts each part of CUDA 13 into `nvidia/cu13`, whatever releases the others there are of.
std::string mismatch_at(const std::string& root) {
  static const llvm::Regex package(
      R"(^nvidia_(cuda_nvcc|nvvm|cuda_crt|cuda_runtime)-(([0-9]+\.[0-9]+).*)\.dist-info$)");
  if (!root.ends_with("/nvidia/cu13")) return {};
  std::vector<std::string> packages;
  std::set<std::string> releases;
  for (const std::string& name : list_folder(parent_of(parent_of(root)))) {
    llvm::SmallVector<llvm::StringRef> parts;
    if (!package.match(name, &parts)) continue;
    packages.push_back(cat("nvidia-", parts[1].str(), ' ', parts[2].str()));
    std::ranges::replace(packages.back(), '_', '-');
    releases.insert(parts[3].str());
  }
  if (releases.size() < 2) return {};
  return cat("the toolkit at ", root, " is of pip packages whose versions differ (",
             join(packages, ", "), "); make them one with: pip install ",
             "'cuda-toolkit[nvcc,nvvm,crt,nvrtc,cudart,cccl]==", *releases.begin(), ".*'");
}

/// The Python package lists these, as only it knows where pip's packages are.
std::vector<std::string> pips_toolkits(bool mismatched) {
  const std::string list = environment_variable("KBUILD_PIP_TOOLKITS");
  std::vector<std::string> roots;
  for (const std::string_view root : artifacts::split(list, "\n")) {
    if (mismatch_at(std::string(root)).empty() != mismatched) roots.emplace_back(root);
  }
  return roots;
}

std::optional<Toolkit> toolkit_at(const std::string& root) {
  const std::vector<std::string> folders = prefixes(root);
  // conda's targets folder has programs too, but nvcc finds its own parts only from the root's.
  const std::vector<std::string> root_first(folders.rbegin(), folders.rend());
  Toolkit toolkit{root, first_file(root_first, {"bin/nvcc"}), first_file(root_first, {"bin/ptxas"}),
                  first_file(root_first, {"bin/nvlink"})};
  for (const char* header : {"include/cuda_runtime.h", "include/crt", "include/cub"}) {
    const std::string found = first_file(folders, {header});
    const std::string folder = real_path(parent_of(found));
    if (found.empty() && toolkit.include_dirs.empty()) return std::nullopt;
    if (!found.empty() && !llvm::is_contained(toolkit.include_dirs, folder)) {
      toolkit.include_dirs.push_back(folder);
    }
  }
  if (toolkit.ptxas.empty()) return std::nullopt;
  toolkit.cccl_dir = real_path(first_file(folders, {"include/cccl"}));
  toolkit.nvrtc = library(folders, "libnvrtc.so");
  toolkit.nvrtc_builtins = library(folders, "libnvrtc-builtins.so");
  toolkit.device_runtime = library(folders, "libcudadevrt.a");
  toolkit.mismatch = mismatch_at(root);
  return toolkit;
}

/// The nvcc on PATH may be ccache's link or a script. Then it is asked where the real one is, and
/// is still the one to run, as it may add flags.
std::optional<Toolkit> toolkit_behind(const std::string& nvcc) {
  const std::string folder = parent_of(real_path(nvcc));
  if (fs::exists(folder + "/nvcc.profile")) return toolkit_at(parent_of(folder));
  const auto exit =
      llvm::expectedToOptional(Supervisor().run({{nvcc, "--dryrun", "-E", "kbuild.cu"}}));
  const std::string real = exit ? DryRun::parse(exit->output).nvcc() : "";
  auto toolkit = real.empty() ? std::nullopt : toolkit_at(parent_of(parent_of(real_path(real))));
  if (!toolkit) return toolkit_at(parent_of(folder));
  toolkit->nvcc = absolute_path(nvcc);
  return toolkit;
}

}  // namespace

Expected<Toolkit> Toolkit::find(const std::string& cuda_path) {
  constexpr std::string_view on_path = "nvcc on PATH";
  std::vector<std::pair<std::string, std::string>> places;  // each with who named it
  if (!cuda_path.empty()) {
    places.emplace_back(cuda_path, "--cuda-path");
  } else {
    for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
      places.emplace_back(environment_variable(variable), variable);
    }
    for (const std::string& root : pips_toolkits(false)) places.emplace_back(root, "pip");
    const auto nvcc = llvm::sys::findProgramByName("nvcc");
    places.emplace_back(nvcc ? *nvcc : "", on_path);
    places.emplace_back("/usr/local/cuda", "the usual place");
    places.emplace_back("/opt/cuda", "the usual place");
    for (const std::string& root : pips_toolkits(true)) places.emplace_back(root, "pip");
  }
  std::string searched, passed_over;
  for (const auto& [root, origin] : places) {
    const auto find_at = origin == on_path ? toolkit_behind : toolkit_at;
    if (auto toolkit = root.empty() ? std::nullopt : find_at(absolute_path(root))) {
      toolkit->passed_over =
          passed_over.empty() ? "" : cat(passed_over, "; using the one at ", toolkit->root);
      return *toolkit;
    }
    if (!root.empty() && origin.starts_with("CUDA_") && passed_over.empty()) {
      passed_over = cat(origin, " is ", root,
                        ", which holds no CUDA toolkit with bin/ptxas and include/cuda_runtime.h");
    }
    searched += cat("\n  ", origin, ": ", root.empty() ? "none" : root);
  }
  return failure("no CUDA toolkit with bin/ptxas and include/cuda_runtime.h was found; looked at",
                 searched, "\n  install one, and name its folder with --cuda-path or CUDA_HOME");
}

Expected<ToolkitFacts> ToolkitFacts::ask(const Toolkit& toolkit, Supervisor& supervisor) {
  const std::string version = KBUILD_TRY(supervisor.run({{toolkit.ptxas, "--version"}})).output;
  llvm::SmallVector<llvm::StringRef> release;
  unsigned major = 0;
  unsigned minor = 0;
  if (!llvm::Regex("release ([0-9]+)\\.([0-9]+)").match(version, &release) ||
      release[1].getAsInteger(10, major) || release[2].getAsInteger(10, minor) || major < 12) {
    return failure("kbuild needs CUDA 12.0 or later, but ", toolkit.ptxas, " says:\n",
                   artifacts::indented(version));
  }
  const std::string help = KBUILD_TRY(supervisor.run({{toolkit.ptxas, "--help"}})).output;
  std::set<artifacts::Arch> archs;
  for (const std::string_view word : artifacts::split(help, "'")) {
    const auto arch = artifacts::parse_arch(word);
    if (arch && !arch->is_ptx()) archs.insert(*arch);
  }
  const auto start = llvm::MemoryBuffer::getFileSlice(toolkit.ptxas, 2, 0);
  const bool is_script = !start || (*start)->getBuffer() == "#!";
  return ToolkitFacts{major * 1000 + minor * 10,
                      {archs.begin(), archs.end()},
                      version,
                      !is_script && file_name_of(real_path(toolkit.ptxas)) == "ptxas"};
}

std::string find_host_compiler(const std::string& ccbin) {
  if (ccbin.find('/') != std::string::npos || fs::is_directory(ccbin)) {
    return absolute_path(fs::is_directory(ccbin) ? ccbin + "/gcc" : ccbin);
  }
  const auto found = llvm::sys::findProgramByName(ccbin.empty() ? "gcc" : ccbin);
  return found ? absolute_path(*found) : "";
}

std::vector<artifacts::Arch> visible_archs() {
  std::vector<artifacts::Arch> archs;
  archs.reserve(Device::count());
  for (int ordinal = 0; ordinal < Device::count(); ++ordinal) {
    archs.push_back(
        {artifacts::Arch::Code::cubin, static_cast<std::uint16_t>(Device::capability_of(ordinal))});
  }
  return archs;
}

}  // namespace kbuild::tool
