#include "launcher/places.hpp"

#include "backend/nvcc/lookups.hpp"
#include "source/slice/lexer.hpp"
#include "support/replace.hpp"
#include "toolchain/dry_run.hpp"

namespace kbuild::tool::launcher {
namespace {

/// The link to the working folder, below which all relative paths are.
constexpr std::string_view here = "kbuild-here";

bool is_within(std::string_view folder, std::string_view path) {
  return path == folder || !below(folder, path).empty();
}

std::vector<std::string> real_toolkit_folders(const Recipe& recipe) {
  std::vector<std::string> folders;
  for (const char* variable : {"INCLUDES", "SYSTEM_INCLUDES"}) {
    for (const std::string& word : shell_words(value_in(recipe.environment, variable))) {
      if (llvm::StringRef path = word; path.consume_front("-I") || starts_with(path, "/"))
        folders.push_back(real_path(path.str()));
    }
  }
  return folders;
}

std::string with_marked_paths(std::string_view text,
                              llvm::function_ref<std::string(const std::string&)> change) {
  std::string out;
  out.reserve(text.size());
  for_each_line(text, [&](std::string_view line, bool is_marker) {
    const std::size_t open = is_marker ? line.find('"') + 1 : 0, close = line.rfind('"');
    if (open == 0 || close < open || line[open] == '<') {
      out += line;
    } else {
      const std::string path = change(slice::unescaped(line.substr(open, close - open)));
      out += line.substr(0, open);
      for (const char c : path) out.append(c == '\\' || c == '"' ? 1 : 0, '\\') += c;
      out += line.substr(close);
    }
    out += '\n';
  });
  return out;
}

}  // namespace

void for_each_line(std::string_view text, llvm::function_ref<void(std::string_view, bool)> visit) {
  while (!text.empty()) {
    const std::string_view line = text.substr(0, nvcc::line_size(text));
    visit(line, line.size() > 2 && line.starts_with("# ") && artifacts::is_digit(line[2]));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
}

Places::Places(const Recipe& recipe) {
  std::vector<std::string> folders{parent_of(recipe.source)};
  llvm::append_range(folders, recipe.host_flags.folders);
  for (const std::string& file : recipe.host_flags.pre_includes) folders.push_back(parent_of(file));
  for (std::string& folder : folders) folder = llvm::StringRef(folder).rtrim('/').str();
  std::erase(folders, "");

  const std::vector<std::string> toolkit = real_toolkit_folders(recipe);
  const auto add = [](std::vector<View::Link>& links, const char* kind, const std::string& folder) {
    const auto holds_it = [&](const View::Link& link) { return is_within(link.folder, folder); };
    if (folder.starts_with('/') && llvm::none_of(links, holds_it))
      links.push_back({cat(kind, links.size()), folder});
  };
  for (const std::string& folder : folders) {
    const std::string real = real_path(folder);
    if (llvm::any_of(toolkit, [&](const std::string& one) { return is_within(one, real); })) {
      // gcc shortens the paths of system headers.
      for (const std::string& spelling : {folder, real}) add(toolkits_, "cuda", spelling);
      continue;
    }
    real_folders_.push_back(real);
    // Only the outermost get links, so that no path has two view paths.
    if (llvm::all_of(folders,
                     [&](const std::string& other) { return below(other, folder).empty(); }))
      add(users_, "kbuild-folder", folder);
  }
  view_.links = {{std::string(here), real_path(".")}};
  llvm::append_range(view_.links, toolkits_);
  llvm::append_range(view_.links, users_);
}

std::string Places::view_path(std::string_view path) const {
  if (!path.starts_with('/')) return path.empty() ? std::string(here) : cat(here, '/', path);
  for (const View::Link& link : llvm::drop_begin(view_.links)) {
    if (is_within(link.folder, path)) return cat(link.name, path.substr(link.folder.size()));
  }
  return std::string(path);
}

std::string Places::own_path(std::string_view view_path) const {
  const std::string_view relative = below(here, view_path);
  return relative.empty() ? view_.real(view_path) : std::string(relative);
}

std::string Places::with_view_paths(std::string_view text) const {
  return with_marked_paths(text, [&](const std::string& path) { return view_path(path); });
}

std::string Places::with_own_paths(std::string_view text) const {
  return with_marked_paths(text, [&](const std::string& path) { return own_path(path); });
}

std::string Places::masked(std::string text) const {
  for (const auto& [name, folder] : users_) text = replaced(text, cat(folder, '/'), cat(name, '/'));
  return text;
}

std::string Places::unmasked(std::string text) const {
  for (const auto& [name, folder] : users_) text = replaced(text, cat(name, '/'), cat(folder, '/'));
  for (const auto& [name, folder] : toolkits_)
    text = replaced(text, cat(" of ", name, '/'), cat(" of ", folder, '/'));
  return replaced(text, cat(here, '/'), "");
}

std::vector<std::string> Places::portable(const Stage& stage) const {
  std::vector<std::string> words;
  for (std::size_t i = 1; i < stage.arguments.size(); ++i) {
    const std::string &word = stage.arguments[i], &before = stage.arguments[i - 1];
    // Slices never see the first, and a definition's value is no path that the view follows.
    if (before == "--orig_src_path_name") continue;
    const std::size_t start = word.find('/');
    if (start == std::string::npos || before == "-D" || word.starts_with("-D") ||
        word.starts_with("-Wp,")) {
      words.push_back(word);
    } else {
      const llvm::StringRef rest = llvm::StringRef(word).substr(start);
      const std::string_view path = rest.split('=').first;
      words.push_back(cat(word.substr(0, start), view_path(path), rest.substr(path.size()).str()));
    }
  }
  return words;
}

std::vector<View::Link> Places::spelt_in(std::string_view text) const {
  std::vector<View::Link> spelt, rest = users_;
  for_each_line(rest.empty() ? "" : text, [&](std::string_view line, bool is_marker) {
    if (is_marker || line.find('/') == std::string_view::npos) return;
    std::erase_if(rest, [&](const View::Link& link) {
      // A literal has escapes for these.
      const std::string_view start =
          std::string_view(link.folder).substr(0, link.folder.find_first_of("\\\""));
      if (line.find(start) == std::string_view::npos) return false;
      spelt.push_back(link);
      return true;
    });
  });
  return spelt;
}

bool Places::is_by_other_way(std::string_view path) const {
  return view_path(path).starts_with('/') &&
         llvm::any_of(real_folders_,
                      [&](const std::string& real) { return is_within(real, path); });
}

std::vector<std::string> Places::toolkit_folders() const {
  std::vector<std::string> folders;
  folders.reserve(toolkits_.size());
  for (const View::Link& link : toolkits_) folders.push_back(link.folder);
  return folders;
}

}  // namespace kbuild::tool::launcher
