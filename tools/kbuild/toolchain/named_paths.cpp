#include "toolchain/named_paths.hpp"

#include <llvm/Support/FileSystem.h>

#include <array>

#include "support/process.hpp"
#include "support/text_file.hpp"
#include "toolchain/nvcc_arguments.hpp"

namespace kbuild::tool {
namespace {

constexpr std::array<std::string_view, 10> path_flags{
    "-I",       "-iquote",   "-isystem",   "-idirafter", "-include",
    "-imacros", "-isysroot", "--sysroot=", "-B",         "-L"};

/// Where in a flag a path may begin.
std::optional<std::size_t> path_start(std::string_view flag) {
  for (const std::string_view name : path_flags) {
    if (flag.starts_with(name)) return name.size();
  }
  const std::size_t equals = flag.find('=');
  if (flag.starts_with("-D") || !flag.starts_with('-') || equals == std::string_view::npos ||
      !llvm::sys::fs::is_regular_file(std::string(flag.substr(equals + 1)))) {
    return std::nullopt;
  }
  return equals + 1;
}

std::string as_value(const std::string& word) {
  std::string value;
  for (const char c : shell_quoted(word)) value += c == ',' ? "\\," : cat(c);
  return value;
}

}  // namespace

// nvcc turns commas into spaces, and hands the value to a shell.
std::vector<std::string> words_passed_on(std::string value) {
  for (std::size_t at = 0; at < value.size(); at += value[at] == '\\' ? 2 : 1) {
    if (value[at] == ',') value[at] = ' ';
  }
  return shell_words(value);
}

Expected<std::string> NamedPaths::read_options(const std::string& path) {
  if (++options_files_ > 64) return usage_error("the options file ", path, " includes itself");
  files.push_back(absolute_path(path));
  return read_text(path);
}

std::string NamedPaths::with_path_resolved(const std::string& word, bool in_view) {
  const auto start = std::exchange(path_is_next_, false) ? 0 : path_start(word);
  if (!start) return word;
  const std::string path = word.substr(*start);
  path_is_next_ = path.empty();
  if (!llvm::sys::fs::exists(path)) return word;
  const std::string absolute = absolute_path(path);
  const bool is_folder = llvm::sys::fs::is_directory(path);
  if (!is_folder) {
    files.push_back(absolute);
    contents.push_back(hash_file(absolute).value_or(artifacts::Hash{}));
  }
  if (path.starts_with('/') || !in_view) return word.substr(0, *start) + absolute;
  folders.push_back(is_folder ? absolute : parent_of(absolute));
  return cat(word.substr(0, *start), link_name(folders.size() - 1),
             is_folder ? "" : '/' + file_name_of(absolute));
}

Expected<std::vector<std::string>> NamedPaths::for_view(const std::string& value) {
  const std::vector<std::string> given = words_passed_on(value);
  std::vector<std::string> pending(given.rbegin(), given.rend());
  std::vector<std::string> words;
  while (!pending.empty()) {
    const std::string word = std::move(pending.back());
    pending.pop_back();
    if (word.starts_with('@')) {
      const std::vector<std::string> more = shell_words(KBUILD_TRY(read_options(word.substr(1))));
      pending.insert(pending.end(), more.rbegin(), more.rend());
    } else {
      words.push_back(with_path_resolved(word, true));
    }
  }
  if (words == given) return std::vector{value};
  llvm::transform(words, words.begin(), as_value);
  return words;
}

Expected<std::vector<std::string>> NamedPaths::for_assembler(std::vector<std::string> words) {
  std::vector<std::string> resolved;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const auto [flag, value] = llvm::StringRef(words[i]).split('=');
    if ((flag != "-optf" && flag != "--options-file") || (value.empty() && i + 1 == words.size())) {
      resolved.push_back(with_path_resolved(words[i], false));
      continue;
    }
    const std::string path = value.empty() ? words[++i] : value.str();
    const std::vector<std::string> more = words_of_options_file(KBUILD_TRY(read_options(path)));
    words.insert(words.begin() + static_cast<std::ptrdiff_t>(i) + 1, more.begin(), more.end());
  }
  return resolved;
}

}  // namespace kbuild::tool
