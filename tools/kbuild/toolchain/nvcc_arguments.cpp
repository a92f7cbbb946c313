#include "toolchain/nvcc_arguments.hpp"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Regex.h>

#include <deque>

namespace kbuild::tool {
namespace {

enum class Takes : std::uint8_t { nothing, text, boolean, number };

struct NvccOption {
  std::string_view name;
  std::string_view short_name;
  Takes takes;
};

/// nvcc's options, as `long-name/short-name`, or as one name where both are the same.
const std::vector<NvccOption>& nvcc_options() {
  constexpr std::array<std::pair<Takes, std::string_view>, 4> lists{{
      {Takes::nothing,
       "cuda cubin fatbin ptx optix-ir ltoir preprocess/E generate-dependencies/M "
       "generate-nonsystem-dependencies/MM generate-dependencies-with-compile/MD "
       "generate-nonsystem-dependencies-with-compile/MMD generate-dependency-targets/MP compile/c "
       "device-c/dc device-w/dw device-link/dlink link lib run objdir-as-tempdir/objtemp "
       "allow-unsupported-compiler profile/pg debug/g device-debug/G generate-line-info/lineinfo "
       "dlink-time-opt/dlto lto gen-opt-lto no-exceptions/noeh shared m64 "
       "no-host-device-initializer-list/nohdinitlist no-host-device-move-forward/nohdmoveforward "
       "expt-relaxed-constexpr extended-lambda expt-extended-lambda "
       "forward-unknown-to-host-compiler forward-unknown-to-host-linker forward-unknown-opts "
       "dont-use-profile/noprof dryrun verbose/v fdevice-syntax-only keep save-temps "
       "clean-targets/clean no-align-double no-device-link/nodlink use_fast_math "
       "extra-device-vectorization disable-warnings/w keep-device-functions "
       "source-in-ptx/src-in-ptx restrict Wreorder Wdefault-stream-launch Wmissing-launch-bounds "
       "Wext-lambda-captures-this Wno-deprecated-declarations Wno-deprecated-gpu-targets "
       "resource-usage/res-usage extensible-whole-program/ewp no-compress "
       "compile-as-tools-patch/astoolspatch list-gpu-code/code-ls list-gpu-arch/arch-ls "
       "display-error-number/err-no no-display-error-number/no-err-no relocatable-link/r "
       "augment-host-linker-script/aug-hls relocatable-ptx/reloc-ptx jobserver help/h version/V"},
      {Takes::text,
       "dependency-output/MF dependency-target-name/MT output-file/o output-directory/odir "
       "pre-include/include library/l library-path/L define-macro/D undefine-macro/U "
       "include-path/I system-include/isystem compiler-bindir/ccbin archiver-binary/arbin cudart "
       "cudadevrt libdevice-directory/ldir target-directory/target-dir optimization-info/opt-info "
       "Ofast-compile/Ofc dopt x std compiler-options/Xcompiler linker-options/Xlinker "
       "archive-options/Xarchive ptxas-options/Xptxas nvlink-options/Xnvlink "
       "cudafe-options/Xcudafe cicc-options/Xcicc fatbin-options/Xfatbin fdevice-time-trace "
       "keep-dir time run-args gpu-architecture/arch gpu-code/code generate-code/gencode entries/e "
       "default-stream Werror diag-error diag-suppress diag-warn host-linker-script/hls "
       "compress-mode frandom-seed sanitize options-file/optf"},
      {Takes::boolean,
       "relocatable-device-code/rdc ftz prec-div prec-sqrt fmad static-global-template-stub "
       "device-entity-has-hidden-visibility brief-diagnostics/brief-diag device-stack-protector"},
      {Takes::number,
       "optimize/O machine/m threads/t maxrregcount split-compile split-compile-extended "
       "ftemplate-backtrace-limit ftemplate-depth jump-table-density/jtd"},
  }};
  static const std::vector<NvccOption> options = [&] {
    std::vector<NvccOption> all;
    for (const auto& [takes, list] : lists) {
      for (const std::string_view item : artifacts::split(list, " ")) {
        const std::vector<std::string_view> names = artifacts::split(item, "/");
        all.push_back({names.front(), names.back(), takes});
      }
    }
    return all;
  }();
  return options;
}

/// The option that a word begins with, and how long its spelling is there.
std::pair<const NvccOption*, std::size_t> find_nvcc_option(std::string_view word) {
  if (!word.starts_with('-')) return {};
  const std::string_view head = word.substr(0, word.find('='));
  for (const NvccOption& option : nvcc_options()) {
    const bool is_spelt = head.starts_with("--") ? head.substr(2) == option.name
                                                 : head.substr(1) == option.short_name;
    if (is_spelt && (option.takes != Takes::nothing || head == word)) return {&option, head.size()};
  }
  // A value may be joined to one letter, as in -DX and -O3. But -march is the host compiler's.
  const std::string_view letter = word.substr(1, 1);
  const bool is_number = word.size() > 2 && artifacts::is_digit(word[2]);
  for (const NvccOption& option : nvcc_options()) {
    const bool may_join = option.takes == Takes::number
                              ? is_number
                              : std::string_view("DUILl").find(letter) != std::string_view::npos;
    if (option.short_name == letter && may_join) return {&option, 2};
  }
  return {};
}

llvm::Error check_value(const NvccArgument& argument, Takes takes) {
  const std::string flag = "the compiler flag " + argument.spelling;
  unsigned number = 0;
  if (takes != Takes::nothing && argument.value.empty()) return usage_error(flag, " needs a value");
  if (takes == Takes::boolean && argument.value != "true" && argument.value != "false")
    return usage_error(flag, " is true or false, not '", argument.value, "'");
  if (takes == Takes::number && llvm::StringRef(argument.value).getAsInteger(0, number))
    return usage_error(flag, " takes a number, not '", argument.value, "'");
  return llvm::Error::success();
}

/// Splits at the `separators` that are neither inside double quotes nor after a backslash. It
/// removes the backslashes, and keeps the quotes.
std::vector<std::string> split_and_unescape(std::string_view text, std::string_view separators) {
  std::vector<std::string> items(1);
  bool is_quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) {
      items.back() += text[++at];
    } else if (!is_quoted && separators.find(text[at]) != std::string_view::npos) {
      items.emplace_back();
    } else {
      is_quoted ^= text[at] == '"';
      items.back() += text[at];
    }
  }
  std::erase(items, "");
  return items;
}

/// nvcc hands a definition to a shell in double quotes, where a backslash escapes only these.
std::string after_the_shell(std::string macro) {
  for (std::size_t at = 0; at + 1 < macro.size(); ++at) {
    if (macro[at] == '\\' && llvm::StringRef("\\$`").contains(macro[at + 1])) macro.erase(at, 1);
  }
  return macro;
}

bool is_whole_macro(llvm::StringRef macro) {
  static const llvm::Regex start("^[A-Za-z_][A-Za-z0-9_]*($|[=(])");
  const auto is_paired = [&](char open, char close) {
    return macro.count(open) == macro.count(close);
  };
  return start.match(macro) && is_paired('(', ')') && is_paired('[', ']') && is_paired('{', '}') &&
         macro.count('"') % 2 == 0 && macro.count('\'') % 2 == 0;
}

}  // namespace

bool NvccArgument::is(std::initializer_list<std::string_view> names) const {
  return llvm::is_contained(names, name);
}

bool is_nvcc_flag(std::string_view word) { return find_nvcc_option(word).first != nullptr; }

Expected<std::vector<NvccArgument>> parse_nvcc_arguments(const std::vector<std::string>& words,
                                                         const OptionsReader& read_options) {
  std::vector<NvccArgument> arguments;
  for (std::deque rest(words.begin(), words.end()); !rest.empty();) {
    const std::string word = std::move(rest.front());
    rest.pop_front();
    const auto [option, length] = find_nvcc_option(word);
    if (option == nullptr) {
      arguments.push_back({.spelling = word});
      continue;
    }
    NvccArgument argument{option->name, word.substr(0, length), word.substr(length)};
    if (argument.value.starts_with('=')) {
      argument.value.erase(0, 1);
    } else if (argument.is({"Werror"}) && (rest.empty() || rest.front().starts_with('-'))) {
      argument.value = "all-warnings";  // as people know it from other compilers
    } else if (argument.value.empty() && option->takes != Takes::nothing && !rest.empty()) {
      argument.value = std::move(rest.front());
      rest.pop_front();
    }
    KBUILD_CHECK(check_value(argument, option->takes));
    if (!argument.is({"options-file"})) {
      arguments.push_back(std::move(argument));
      continue;
    }
    std::vector<std::string> more;
    for (const std::string& path : listed_paths(argument.value))
      llvm::append_range(more, KBUILD_TRY(read_options(path)));
    rest.insert(rest.begin(), more.begin(), more.end());
  }
  return arguments;
}

Expected<std::vector<std::string>> words_of_variable(std::string_view name, std::string_view text) {
  std::vector<std::string> words(1);
  bool is_quoted = false;
  for (const char c : text) {
    if (c == '"') is_quoted = !is_quoted || words.back().ends_with('\\');
    if (is_quoted || !llvm::StringRef(" \t\r\n").contains(c)) {
      words.back() += c;
    } else {
      words.emplace_back();
    }
  }
  if (is_quoted) {
    return usage_error(name, " has a double quote that nothing closes, which nvcc refuses too; ",
                       "write a string there as -DNAME=\"text\"");
  }
  std::erase(words, "");
  return words;
}

std::vector<std::string> words_of_options_file(std::string_view text) {
  std::vector<std::string> words;
  for (const std::string& quoted : split_and_unescape(text, " \t\r\n")) {
    std::string& word = words.emplace_back();
    for (const char c : quoted) {
      if (c != '"' || word.ends_with('\\')) word += c;
    }
  }
  return words;
}

std::vector<std::string> listed_paths(const std::string& value) {
  if (llvm::sys::fs::exists(value)) return {value};
  std::vector<std::string> paths = split_and_unescape(value, ",");
  for (std::string& path : paths) std::erase(path, '"');
  return paths;
}

std::vector<std::string> listed_macros(const std::string& value) {
  std::vector<std::string> macros = split_and_unescape(value, ",");
  if (!llvm::all_of(macros, is_whole_macro)) macros = split_and_unescape(value, "");
  llvm::transform(macros, macros.begin(), after_the_shell);
  return macros;
}

std::vector<std::string> listed_names(std::string_view value) {
  const std::vector<std::string_view> names = artifacts::split(value, ",\"\\[]");
  return {names.begin(), names.end()};
}

}  // namespace kbuild::tool
