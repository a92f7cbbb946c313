#include "toolchain/flags.hpp"

#include <llvm/Support/FileSystem.h>

#include "support/files.hpp"
#include "support/machine.hpp"
#include "support/process.hpp"
#include "toolchain/project_flags.hpp"

namespace kbuild::tool {
namespace {

/// To compilers, an empty item in the list is the working folder.
std::vector<std::string> folders_in_variable(const char* name) {
  const std::string value = environment_variable(name);
  llvm::SmallVector<llvm::StringRef> items;
  llvm::StringRef(value).split(items, ':', -1, !value.empty());
  std::vector<std::string> folders;
  for (const llvm::StringRef item : items) folders.push_back(absolute_path(item));
  return folders;
}

/// CMake's way to keep words together.
std::vector<std::string> with_shell_groups_split(const std::vector<std::string>& arguments) {
  std::vector<std::string> words;
  for (llvm::StringRef argument : arguments) {
    llvm::append_range(words, argument.consume_front("SHELL:") ? shell_words(argument.str())
                                                               : std::vector{argument.str()});
  }
  return words;
}

/// Decides who gets each flag.
class FlagSorter {
 public:
  llvm::Error add(const Flags::List& list) {
    origin_ = list.origin;
    const auto wanted = [&](const std::vector<std::string>& words) {
      return origin_ == Flags::Origin::project ? flags_for_kernels(words) : words;
    };
    const auto read_options = [&](const std::string& path) -> Expected<std::vector<std::string>> {
      return wanted(words_of_options_file(KBUILD_TRY(flags_.named.read_options(path))));
    };
    const std::string nvcc_only = flags_.nvcc_only;
    for (const NvccArgument& flag : KBUILD_TRY(
             parse_nvcc_arguments(wanted(with_shell_groups_split(list.arguments)), read_options))) {
      KBUILD_CHECK(add(flag));
    }
    // Nobody asked for a project's flags to decide the back end.
    if (origin_ == Flags::Origin::project) flags_.nvcc_only = nvcc_only;
    return llvm::Error::success();
  }

  Expected<Flags> finish() {
    // nvcc puts what its own flags imply last, so -maxrregcount wins over -Xptxas -maxrregcount.
    for (const char* name : {"OCG_FLAGS", "PTXAS_FLAGS"})
      llvm::append_range(flags_.ptxas, shell_words(environment_variable(name)));
    llvm::append_range(flags_.ptxas, last_for_ptxas_);
    if (flags_.debug && !optimizes_debug_) {
      flags_.ptxas.insert(flags_.ptxas.end(),
                          {"-g", "--dont-merge-basicblocks", "--return-at-end"});
    } else if (flags_.records_paths()) {
      flags_.ptxas.emplace_back("--generate-line-info");
    }
    flags_.ptxas = KBUILD_TRY(flags_.named.for_assembler(flags_.ptxas));
    flags_.nvlink = KBUILD_TRY(flags_.named.for_assembler(flags_.nvlink));
    if (keeps_) flags_.keep_dir = absolute_path(keep_dir_);
    return std::move(flags_);
  }

 private:
  llvm::Error add(const NvccArgument& flag) {
    if (flag.is({"gpu-architecture", "gpu-code", "generate-code"})) {
      flags_.project_archs.push_back(flag);
      if (origin_ == Flags::Origin::project) return llvm::Error::success();
      return usage_error("the compiler flag ", flag.spelling,
                         " names architectures; give them with --arch, or ARCHITECTURES in CMake");
    }
    if (changes_the_output(flag)) {
      return usage_error("the compiler flag ", flag.spelling,
                         " changes what the compiler writes, which kbuild decides; leave it out");
    }
    if (flag.is({"compiler-options", "cudafe-options", "cicc-options", "linker-options",
                 "archive-options", "fatbin-options"})) {
      for (std::string& value : KBUILD_TRY(flags_.named.for_view(flag.value))) {
        for_nvcc_only(flag.spelling);
        flags_.nvcc.push_back(std::move(value));
      }
    } else if (!preprocessor_flag(flag) && !code_flag(flag) && !ptxas_flag(flag) &&
               !link_flag(flag) && !warning_flag(flag) && !host_flag(flag) && !run_flag(flag)) {
      for_nvcc_only(flag.word());
    }
    return llvm::Error::success();
  }

  static bool changes_the_output(const NvccArgument& flag) {
    return flag.is({"output-file",
                    "preprocess",
                    "cuda",
                    "ptx",
                    "cubin",
                    "fatbin",
                    "optix-ir",
                    "ltoir",
                    "lto",
                    "dlink-time-opt",
                    "device-link",
                    "run",
                    "dryrun",
                    "clean-targets",
                    "fdevice-syntax-only",
                    "generate-dependencies",
                    "generate-nonsystem-dependencies",
                    "generate-dependencies-with-compile",
                    "generate-nonsystem-dependencies-with-compile",
                    "dependency-output",
                    "help",
                    "version",
                    "list-gpu-code",
                    "list-gpu-arch"}) ||
           (flag.is({"x"}) && flag.value != "cu");
  }

  /// In the one spelling that the other back end and ptxas know too.
  static std::string long_form(const NvccArgument& flag) {
    return cat("--", flag.name, flag.value.empty() ? "" : "=", flag.value);
  }

  /// A later value replaces an earlier one, of which a compiler would warn.
  static void set_in(std::vector<std::string>& list, const NvccArgument& flag) {
    const std::string earlier = cat("--", flag.name, '=');
    std::erase_if(list, [&](const std::string& word) { return word.starts_with(earlier); });
    list.push_back(long_form(flag));
  }

  void for_any_back_end(const NvccArgument& flag) {
    set_in(flags_.nvcc, flag);
    set_in(flags_.portable, flag);
  }

  void for_nvcc_only(const std::string& word) {
    flags_.nvcc.push_back(word);
    if (flags_.nvcc_only.empty()) flags_.nvcc_only = word;
  }

  bool preprocessor_flag(const NvccArgument& flag) {
    const auto values = [&](auto split) {
      return origin_ == Flags::Origin::option ? std::vector{flag.value} : split(flag.value);
    };
    if (flag.is({"include-path", "system-include"})) {
      auto& dirs = flag.is({"include-path"}) ? flags_.include_dirs : flags_.system_include_dirs;
      for (const std::string& dir : values(listed_paths)) dirs.push_back(absolute_path(dir));
    } else if (flag.is({"pre-include"})) {
      for (const std::string& file : values(listed_paths))
        flags_.pre_includes.push_back(llvm::sys::fs::exists(file) ? absolute_path(file) : file);
    } else if (flag.is({"define-macro", "undefine-macro"})) {
      for (const std::string& macro : values(listed_macros))
        flags_.macros.push_back((flag.is({"define-macro"}) ? "-D" : "-U") + macro);
    } else if (flag.is({"std"})) {
      for_any_back_end(flag);
    } else {
      return false;
    }
    return true;
  }

  bool code_flag(const NvccArgument& flag) {
    if (flag.is({"use_fast_math", "ftz", "prec-div", "prec-sqrt", "restrict",
                 "extra-device-vectorization"})) {
      for_any_back_end(flag);
    } else if (flag.is({"generate-line-info"})) {
      flags_.line_info = true;
    } else if (flag.is({"device-debug"})) {
      flags_.debug = true;
    } else if (flag.is({"dopt"})) {
      optimizes_debug_ = flag.value == "on";
      for_nvcc_only(long_form(flag));
    } else {
      return false;
    }
    return true;
  }

  /// Those that nvcc would hand on to ptxas, which kbuild runs itself.
  bool ptxas_flag(const NvccArgument& flag) {
    if (flag.is({"ptxas-options"})) {
      llvm::append_range(flags_.ptxas, words_passed_on(flag.value));
    } else if (flag.is({"fmad", "maxrregcount"})) {
      for_any_back_end(flag);
      set_in(last_for_ptxas_, flag);
    } else if (flag.is({"device-stack-protector"})) {
      for_nvcc_only(long_form(flag));
      set_in(last_for_ptxas_, flag);
    } else if (flag.is({"Ofast-compile", "sanitize", "extensible-whole-program",
                        "compile-as-tools-patch", "split-compile"})) {
      for_nvcc_only(long_form(flag));
      flags_.ptxas.insert(flags_.ptxas.begin() + first_for_ptxas_++, long_form(flag));
    } else if (flag.is({"resource-usage"})) {
      flags_.ptxas.emplace_back("-v");
    } else if (flag.is({"entries"})) {
      llvm::append_range(flags_.entries, listed_names(flag.value));
    } else {
      return false;
    }
    return true;
  }

  bool link_flag(const NvccArgument& flag) {
    if (flag.is({"relocatable-device-code", "device-c", "device-w", "relocatable-link"})) {
      flags_.relocatable = flag.value != "false" && !flag.is({"device-w"});
    } else if (flag.is({"nvlink-options"})) {
      llvm::append_range(flags_.nvlink, words_passed_on(flag.value));
    } else if (flag.is({"library-path"})) {
      for (const std::string& dir : listed_paths(flag.value))
        flags_.library_dirs.push_back(absolute_path(dir));
    } else if (flag.is({"library"})) {
      llvm::append_range(flags_.libraries, listed_names(flag.value));
    } else {
      return false;
    }
    return true;
  }

  bool warning_flag(const NvccArgument& flag) {
    if (flag.is({"disable-warnings"})) {
      for (auto* list : {&flags_.nvcc, &flags_.portable, &flags_.ptxas, &flags_.nvlink})
        list->push_back(long_form(flag));
    } else if (flag.is({"diag-suppress"})) {
      for (auto* list : {&flags_.nvcc, &flags_.portable}) list->push_back(long_form(flag));
    } else if (flag.is({"Werror"}) && flag.value.find("all-warnings") != std::string::npos) {
      flags_.nvcc.push_back(long_form(flag));
      flags_.warnings_are_errors = true;
      for (auto* list : {&flags_.ptxas, &flags_.nvlink}) list->emplace_back("--warning-as-error");
    } else {
      return false;
    }
    return true;
  }

  /// Those that bear only on host code, which a back end without a host compiler can ignore.
  bool host_flag(const NvccArgument& flag) {
    if (flag.is({"compiler-bindir"})) {
      flags_.ccbin = flag.value;
      flags_.ccbin_setting = flag.spelling;
    } else if (flag.is({"expt-relaxed-constexpr", "extended-lambda", "expt-extended-lambda",
                        "optimize", "debug", "m64", "Wno-deprecated-gpu-targets",
                        "allow-unsupported-compiler"})) {
      flags_.relaxed_constexpr |= flag.is({"expt-relaxed-constexpr"});
      flags_.nvcc.push_back(long_form(flag));
    } else {
      return false;
    }
    return true;
  }

  /// Those about how nvcc itself runs, and where it reads or writes.
  bool run_flag(const NvccArgument& flag) {
    if (flag.is({"keep", "save-temps"})) {
      keeps_ = true;
    } else if (flag.is({"keep-dir"})) {
      keep_dir_ = flag.value;
    } else if (flag.is({"libdevice-directory", "time"})) {
      for_nvcc_only(cat(flag.spelling, '=', flag.value == "-" ? "-" : absolute_path(flag.value)));
    } else {
      return flag.is({"compile", "x", "threads", "jobserver"});  // kbuild has its own jobs
    }
    return true;
  }

  Flags::Origin origin_ = Flags::Origin::nvcc;
  std::ptrdiff_t first_for_ptxas_ = 0;  // how many flags stand before those of -Xptxas
  std::vector<std::string> last_for_ptxas_;
  bool optimizes_debug_ = false;
  bool keeps_ = false;
  std::string keep_dir_ = ".";
  Flags flags_;
};

Expected<Flags::List> flags_in_variable(const char* name) {
  std::vector<std::string> words = KBUILD_TRY(words_of_variable(name, environment_variable(name)));
  return Flags::List{Flags::Origin::nvcc, std::move(words)};
}

}  // namespace

Expected<Flags> Flags::parse(std::vector<List> lists) {
  lists.insert(lists.begin(), KBUILD_TRY(flags_in_variable("NVCC_PREPEND_FLAGS")));
  lists.push_back(KBUILD_TRY(flags_in_variable("NVCC_APPEND_FLAGS")));
  FlagSorter sorter;
  for (const List& list : lists) KBUILD_CHECK(sorter.add(list));
  Flags flags = KBUILD_TRY(sorter.finish());

  for (const char* name : {"NVCC_CCBIN", "CUDAHOSTCXX"}) {
    if (!flags.ccbin.empty() || environment_variable(name).empty()) continue;
    flags.ccbin = environment_variable(name);
    flags.ccbin_setting = name;
  }
  flags.environment_dirs = folders_in_variable("CPATH");
  flags.environment_system_dirs = folders_in_variable("CPLUS_INCLUDE_PATH");
  return flags;
}

std::string Flags::for_jit() const {
  std::vector<std::string> all = ptxas;
  for (const char* reporting :
       {"-v", "--verbose", "-w", "--disable-warnings", "-Werror", "--warning-as-error"})
    std::erase(all, reporting);
  return join(all, " ");
}

}  // namespace kbuild::tool
