#include "backend/nvcc/lookups.hpp"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <array>

#include "source/slice/lexer.hpp"
#include "support/files.hpp"

namespace kbuild::tool::nvcc {

using llvm::StringRef;

std::size_t line_size(std::string_view all) {
  const StringRef text = all;
  // LLVM's search for a string builds a table first, which costs more than a line does.
  const std::string_view line = text.take_front(text.find('\n'));
  if (line.find("R\"") == std::string_view::npos) return line.size();
  std::size_t at = 0;
  while (at < text.size() && text[at] != '\n') {
    const StringRef word = text.substr(at).take_while(artifacts::is_word_char);
    const StringRef rest = text.substr(at + word.size());
    at += std::max<std::size_t>(word.size(), 1);
    if (llvm::is_contained(std::array{"R", "LR", "uR", "UR", "u8R"}, word) &&
        starts_with(rest, "\"")) {
      const std::string close = cat(')', rest.drop_front().split('(').first.str(), '"');
      at = std::min(text.find(close, at), text.size()) + close.size();
    } else if (!word.empty() && artifacts::is_digit(word[0]) && starts_with(rest, "'")) {
      ++at;  // it separates digits
    } else if (const char quote = text[at - 1]; quote == '"' || quote == '\'') {
      while (at < text.size() && text[at] != quote && text[at] != '\n')
        at += text[at] == '\\' ? 2 : 1;
      at += starts_with(text.substr(at), "\n") ? 0 : 1;
    }
  }
  return std::min(at, text.size());
}

const std::vector<std::string>& Lookups::telling_flags() {
  static const std::vector<std::string> flags{"-dI", "-Wp,-v"};
  return flags;
}

Lookups Lookups::take_from(std::string& text, const std::string& main_file, bool is_in_view) {
  Lookups lookups;
  const auto is_scratch = [&](std::string_view path) {
    return is_in_view && path.starts_with("kbuild_") && path.find('/') == std::string_view::npos;
  };
  std::set<File> seen;
  const auto add = [&](File file) {
    if (!is_scratch(file.path) && seen.insert(file).second)
      lookups.files_read.push_back(std::move(file));
  };
  add({main_file});
  std::vector<std::string> open_files{main_file};
  bool follows_directive = false;
  for (std::size_t at = 0, size = 0; at < text.size(); at += size + 1) {
    size = line_size(std::string_view(text).substr(at));
    if (text[at] != '#') continue;
    const StringRef line = StringRef(text).substr(at, size);
    const std::size_t open = line.find_first_of("\"<");
    if (open == StringRef::npos) continue;
    if (starts_with(line, "#include") || starts_with(line, "#import") ||
        starts_with(line, "#__include")) {
      const bool is_quoted = line[open] == '"';
      const std::string name = line.slice(open + 1, line.rfind(is_quoted ? '"' : '>')).str();
      const std::string folder = is_quoted ? parent_of(open_files.back()) : "";
      if (!is_scratch(name)) lookups.names.insert(name);
      if (!folder.empty() || (is_quoted && !is_in_view)) lookups.names_beside.emplace(folder, name);
      std::fill_n(&text[at], size, ' ');
      follows_directive = true;
    } else if (starts_with(line, "# ")) {
      lookups.has_markers = true;
      const auto [quoted, flags] = line.substr(open + 1).rsplit('"');
      if (flags.contains('2')) follows_directive = false;
      if (flags.contains('2') && open_files.size() > 1) open_files.pop_back();
      if (!flags.contains('1')) continue;
      const std::string& path = open_files.emplace_back(slice::unescaped(quoted));
      const bool is_named = std::exchange(follows_directive, false);
      if (!path.starts_with('<')) add({path, flags.contains('3'), is_named});
    }
  }
  return lookups;
}

void record_tests(const std::string& path, const FileFacts& facts, const SearchList& search,
                  InputRecorder& files) {
  for (const HeaderUse& header : facts.headers) {
    if (!header.only_tested) continue;
    if (header.quoted) files.look_up(parent_of(path), header.name);
    for (const std::string& dir : search.candidates) files.look_up(dir, header.name);
  }
}

void record_lookups(const Lookups& lookups, const SearchList& search, const Context& context,
                    const View& view, Reads& reads) {
  if (!lookups.has_markers || search.dirs.empty())
    reads.give_up("its preprocessor does not say which files it reads");
  reads.note(FileFacts::of_definitions(context.plan.flags.macros));
  std::set<std::string> names = lookups.names;
  for (const std::string& name : view.pre_includes) {
    if (view.real(name) != name) reads.files.look_up("", name);
    names.insert(name);
  }
  for (const auto& [path, is_system, is_named] : lookups.files_read) {
    for (const std::string& dir : search.dirs) {
      if (!is_named && !below(dir, path).empty()) names.emplace(below(dir, path));
    }
    const Snapshot::File* file = reads.files.look_up("", path);
    const bool is_librarys = View::is_toolkit(path) || (is_system && path.starts_with('/'));
    if (file == nullptr) {
      reads.give_up(cat("it read ", display_path(view.real(path)), ", which is not there"));
    } else if (!is_librarys || context.facts.may_hide_any(*file)) {
      const FileFacts& facts = context.facts.get(*file, true);
      reads.note(facts, is_librarys);
      record_tests(path, facts, search, reads.files);
    }
  }
  for (const auto& [folder, name] : lookups.names_beside) reads.files.look_up(folder, name);
  // In every folder, so that neither `#include_next` nor the order needs a second guess.
  for (const std::string& name : names) {
    for (const std::string& dir : search.candidates) reads.files.look_up(dir, name);
  }
}

}  // namespace kbuild::tool::nvcc
