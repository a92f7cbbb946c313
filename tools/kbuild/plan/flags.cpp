#include "plan/flags.hpp"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Regex.h>

#include <cstdlib>
#include <deque>

#include "plan/project_flags.hpp"
#include "support/files.hpp"
#include "support/process.hpp"

namespace kbuild::tool {
namespace {

using Names = std::initializer_list<std::string_view>;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// To compilers, an empty item in the list is the working folder.
std::vector<std::string> folders_in_variable(const char* name) {
  const std::string value = variable(name);
  llvm::SmallVector<llvm::StringRef> items;
  llvm::StringRef(value).split(items, ':', -1, !value.empty());
  std::vector<std::string> folders;
  for (const llvm::StringRef item : items) folders.push_back(absolute_path(item));
  return folders;
}

void add_each(std::vector<std::string>& list, std::string_view text) {
  for (const std::string_view item : artifacts::split(text, ", ")) list.emplace_back(item);
}

/// nvcc splits a value at its commas. Where that could not be meant, it is kept whole.
std::vector<std::string> listed_paths(const std::string& value) {
  if (llvm::sys::fs::exists(value)) return {value};
  const std::vector<std::string_view> paths = artifacts::split(value, ",");
  return {paths.begin(), paths.end()};
}

std::vector<std::string> listed_macros(const std::string& value) {
  static const llvm::Regex list(R"(^[^]"'(<{[\\,]+(,[A-Za-z_][A-Za-z0-9_]*(=[^]"'(<{[\\,]*)?)+$)");
  if (list.match(value)) {
    const std::vector<std::string_view> macros = artifacts::split(value, ",");
    return {macros.begin(), macros.end()};
  }
  std::string whole = value;
  for (std::size_t at = 0; (at = whole.find("\\,", at)) != std::string::npos;) whole.erase(at, 1);
  return {whole};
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

class Parser {
 public:
  llvm::Error add(const Flags::Group& group) {
    origin_ = group.origin;
    put_back(with_shell_groups_split(group.arguments));
    const std::string nvcc_only = flags_.nvcc_only;
    while (!rest_.empty()) {
      flag_ = std::move(rest_.front());
      rest_.pop_front();
      KBUILD_CHECK(one_flag());
      if (lacks_value_) return usage_error("the compiler flag ", flag_, " needs a value");
    }
    // Nobody asked for a project's flags to decide the back end.
    if (origin_ == Flags::Origin::project) flags_.nvcc_only = nvcc_only;
    return llvm::Error::success();
  }

  bool met_unknown_flag() const { return met_unknown_flag_; }

  Expected<Flags> finish() {
    for (const char* name : {"OCG_FLAGS", "PTXAS_FLAGS"})
      llvm::append_range(flags_.ptxas, shell_words(variable(name)));
    flags_.ptxas = KBUILD_TRY(flags_.named.for_assembler(flags_.ptxas));
    flags_.nvlink = KBUILD_TRY(flags_.named.for_assembler(flags_.nvlink));
    if (keeps_) flags_.keep_dir = absolute_path(keep_dir_);
    return std::move(flags_);
  }

 private:
  void put_back(const std::vector<std::string>& words) {
    const auto wanted = origin_ == Flags::Origin::project ? flags_for_kernels(words) : words;
    rest_.insert(rest_.begin(), wanted.begin(), wanted.end());
  }

  template <class Split>
  std::vector<std::string> values(Split split) const {
    return origin_ == Flags::Origin::option ? std::vector{value_} : split(value_);
  }

  bool is(Names names) const { return llvm::is_contained(names, flag_); }

  /// Takes `-name value` and `-name=value`; for a one-letter name also `-Nvalue`.
  bool takes(Names names) {
    for (const std::string_view name : names) {
      if (!flag_.starts_with(name)) continue;
      value_ = flag_.substr(name.size());
      if (value_.starts_with('=')) {
        value_.erase(0, 1);
      } else if (value_.empty() && !rest_.empty()) {
        value_ = std::move(rest_.front());
        rest_.pop_front();
      } else if (!value_.empty() && name.size() != 2) {
        continue;
      }
      lacks_value_ = value_.empty();
      return true;
    }
    return false;
  }

  void both(const std::string& flag) {
    flags_.nvcc.push_back(flag);
    flags_.portable.push_back(flag);
  }

  void for_nvcc_only(const std::string& flag) {
    flags_.nvcc.push_back(flag);
    if (flags_.nvcc_only.empty()) flags_.nvcc_only = flag;
  }

  llvm::Error one_flag() {
    if (takes({"-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode",
               "--generate-code"})) {
      return usage_error("the compiler flag ", flag_,
                         " names architectures; give them with --arch, or ARCHITECTURES in CMake");
    }
    if (is({"-o",      "--output-file", "-E",         "-M",       "-MM",    "-MD",
            "-MMD",    "-MF",           "-ptx",       "--ptx",    "-cubin", "--cubin",
            "-fatbin", "--fatbin",      "-dlto",      "-lto",     "--lto",  "--dlink-time-opt",
            "-dryrun", "--dryrun",      "--optix-ir", "-optix-ir"})) {
      return usage_error("the compiler flag ", flag_,
                         " changes what the compiler writes, which kbuild decides; leave it out");
    }
    if (takes({"--options-file", "-optf"})) {
      std::vector<std::string> more;
      for (const std::string& file : listed_paths(value_))
        llvm::append_range(more, KBUILD_TRY(flags_.named.read_options(file)));
      put_back(more);
    } else if (takes({"-Xcompiler", "--compiler-options", "-Xcudafe", "--cudafe-options", "-Xcicc",
                      "--cicc-options", "-Xlinker", "--linker-options", "-Xarchive",
                      "--archive-options", "-Xfatbin", "--fatbin-options"})) {
      // The value is another program's flag, however much it looks like one of nvcc's.
      for (std::string& value : KBUILD_TRY(flags_.named.for_view(value_))) {
        for_nvcc_only(flag_.substr(0, flag_.find('=')));
        flags_.nvcc.push_back(std::move(value));
      }
    } else if (!preprocessor_flag() && !code_flag() && !two_step_flag() && !warning_flag() &&
               !host_flag() && !place_flag()) {
      met_unknown_flag_ = true;
      for_nvcc_only(flag_);
    }
    return llvm::Error::success();
  }

  bool preprocessor_flag() {
    if (takes({"-I", "--include-path"})) {
      for (const std::string& dir : values(listed_paths))
        flags_.include_dirs.push_back(absolute_path(dir));
    } else if (takes({"-isystem", "--system-include"})) {
      for (const std::string& dir : values(listed_paths))
        flags_.system_include_dirs.push_back(absolute_path(dir));
    } else if (takes({"-include", "--pre-include"})) {
      for (const std::string& file : values(listed_paths))
        flags_.pre_includes.push_back(llvm::sys::fs::exists(file) ? absolute_path(file) : file);
    } else if (takes({"-D", "--define-macro"})) {
      for (const std::string& macro : values(listed_macros)) flags_.macros.push_back("-D" + macro);
    } else if (takes({"-U", "--undefine-macro"})) {
      for (const std::string& macro : values(listed_macros)) flags_.macros.push_back("-U" + macro);
    } else if (takes({"-std", "--std"})) {
      // The last one counts; a compiler may warn of the others.
      for (auto* list : {&flags_.nvcc, &flags_.portable}) {
        std::erase_if(*list, [](const std::string& flag) { return flag.starts_with("--std="); });
      }
      both("--std=" + value_);
    } else {
      return false;
    }
    return true;
  }

  bool code_flag() {
    if (is({"--use_fast_math", "-use_fast_math"})) {
      both("--use_fast_math");
    } else if (takes({"--ftz", "-ftz"})) {
      both("--ftz=" + value_);
    } else if (takes({"--prec-div", "-prec-div"})) {
      both("--prec-div=" + value_);
    } else if (takes({"--prec-sqrt", "-prec-sqrt"})) {
      both("--prec-sqrt=" + value_);
    } else if (takes({"--fmad", "-fmad"})) {
      both("--fmad=" + value_);
      flags_.ptxas.push_back("--fmad=" + value_);
    } else if (takes({"--maxrregcount", "-maxrregcount"})) {
      both("--maxrregcount=" + value_);
      flags_.ptxas.push_back("--maxrregcount=" + value_);
    } else if (is({"--restrict", "-restrict", "--extra-device-vectorization",
                   "-extra-device-vectorization"})) {
      both(flag_);
    } else if (is({"-lineinfo", "--generate-line-info"})) {
      flags_.line_info = true;
    } else if (is({"-G", "--device-debug"})) {
      flags_.debug = true;
    } else if (takes({"-rdc", "--relocatable-device-code"})) {
      flags_.relocatable = value_ == "true";
    } else if (is({"-dc", "--device-c"})) {
      flags_.relocatable = true;
    } else if (takes({"-Xptxas", "--ptxas-options"})) {
      add_each(flags_.ptxas, value_);
    } else if (takes({"-Xnvlink", "--nvlink-options"})) {
      add_each(flags_.nvlink, value_);
    } else if (is({"-res-usage", "--resource-usage"})) {
      flags_.ptxas.emplace_back("-v");
    } else {
      return false;
    }
    return true;
  }

  /// Those that only nvcc knows, and that it would hand on to ptxas, which kbuild runs itself.
  bool two_step_flag() {
    std::string flag = flag_;
    if (takes({"-dopt", "--dopt"})) {
      flags_.optimizes_debug = value_ == "on";
      for_nvcc_only("--dopt=" + value_);
      return true;
    }
    if (takes({"-Ofc", "--Ofast-compile"})) {
      flag = "--Ofast-compile=" + value_;
    } else if (takes({"-sanitize", "--sanitize"})) {
      flag = "--sanitize=" + value_;
    } else if (takes({"-device-stack-protector", "--device-stack-protector"})) {
      flag = "--device-stack-protector=" + value_;
    } else if (!is({"-ewp", "--extensible-whole-program", "-astoolspatch",
                    "--compile-as-tools-patch"})) {
      return false;
    }
    for_nvcc_only(flag);
    flags_.ptxas.push_back(flag);
    return true;
  }

  bool warning_flag() {
    if (is({"-w", "--disable-warnings"})) {
      both("-w");
      flags_.ptxas.emplace_back("--disable-warnings");
    } else if (takes({"-diag-suppress", "--diag-suppress"})) {
      both("--diag-suppress=" + value_);
    } else if (is({"-Werror", "--Werror"}) && (rest_.empty() || rest_.front().starts_with('-'))) {
      rest_.emplace_front("-Werror=all-warnings");
    } else if (takes({"-Werror", "--Werror"})) {
      if (value_.find("all-warnings") != std::string::npos) {
        flags_.nvcc.push_back("--Werror=" + value_);
        flags_.warnings_are_errors = true;
        flags_.ptxas.emplace_back("--warning-as-error");
      } else {
        for_nvcc_only("--Werror=" + value_);
      }
    } else {
      return false;
    }
    return true;
  }

  /// Those that bear only on host code, which a back end without a host compiler can ignore.
  bool host_flag() {
    if (takes({"-ccbin", "--compiler-bindir"})) {
      flags_.ccbin = value_;
    } else if (is({"--expt-relaxed-constexpr", "-expt-relaxed-constexpr"})) {
      flags_.relaxed_constexpr = true;
      flags_.nvcc.push_back(flag_);
    } else if (is({"--extended-lambda", "-extended-lambda", "--expt-extended-lambda",
                   "-expt-extended-lambda", "-O0", "-O1", "-O2", "-O3", "-g", "-m64",
                   "-Wno-deprecated-gpu-targets", "-allow-unsupported-compiler",
                   "--allow-unsupported-compiler"})) {
      flags_.nvcc.push_back(flag_);
    } else {
      return is({"-c", "--compile"}) || (is({"-x", "--x"}) && takes({"-x", "--x"}));
    }
    return true;
  }

  /// Those that name where nvcc itself reads or writes.
  bool place_flag() {
    if (is({"-keep", "--keep", "-save-temps", "--save-temps"})) {
      keeps_ = true;
    } else if (takes({"-keep-dir", "--keep-dir"})) {
      keep_dir_ = value_;
    } else if (takes({"-ldir", "--libdevice-directory", "-time", "--time"})) {
      for_nvcc_only(cat(flag_.substr(0, flag_.find('=')), '=',
                        value_ == "-" ? value_ : absolute_path(value_)));
    } else {
      return false;
    }
    return true;
  }

  Flags::Origin origin_ = Flags::Origin::nvcc;
  std::deque<std::string> rest_;
  std::string flag_;
  std::string value_;
  bool lacks_value_ = false;
  bool met_unknown_flag_ = false;
  bool keeps_ = false;
  std::string keep_dir_ = ".";
  Flags flags_;
};

}  // namespace

bool Flags::belongs_to_nvcc(const std::string& argument) {
  Parser parser;
  llvm::consumeError(parser.add({Origin::nvcc, {argument}}));
  return !parser.met_unknown_flag();
}

Expected<Flags> Flags::parse(std::vector<Group> groups) {
  groups.insert(groups.begin(), {Origin::nvcc, shell_words(variable("NVCC_PREPEND_FLAGS"))});
  groups.push_back({Origin::nvcc, shell_words(variable("NVCC_APPEND_FLAGS"))});
  Parser parser;
  for (const Group& group : groups) KBUILD_CHECK(parser.add(group));
  Flags flags = KBUILD_TRY(parser.finish());

  if (flags.ccbin.empty()) flags.ccbin = variable("NVCC_CCBIN");
  flags.environment_dirs = folders_in_variable("CPATH");
  flags.environment_system_dirs = folders_in_variable("CPLUS_INCLUDE_PATH");
  return flags;
}

std::vector<std::string> Flags::for_ptxas() const {
  std::vector<std::string> all;
  if (debug && !optimizes_debug) {
    all = {"-g", "--dont-merge-basicblocks", "--return-at-end"};
  } else if (records_paths()) {
    all = {"--generate-line-info"};
  }
  llvm::append_range(all, ptxas);
  return all;
}

std::string Flags::for_jit() const {
  std::vector<std::string> all = for_ptxas();
  for (const char* reporting :
       {"-v", "--verbose", "-w", "--disable-warnings", "-Werror", "--warning-as-error"})
    std::erase(all, reporting);
  return join(all, " ");
}

std::vector<std::string> Flags::absorbed_variables() {
  return {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN",
          "OCG_FLAGS",          "PTXAS_FLAGS",       "CPATH",
          "CPLUS_INCLUDE_PATH"};
}

}  // namespace kbuild::tool
