#include "toolchain/sources.hpp"

#include <llvm/Support/FileSystem.h>

#include <algorithm>
#include <set>

#include "artifacts/names.hpp"
#include "support/files.hpp"

namespace kbuild::tool {
namespace {

namespace fs = llvm::sys::fs;

void add_folder(const std::string& folder, std::set<std::string>& visited,
                std::vector<std::string>& files) {
  if (!visited.insert(real_path(folder)).second) return;  // a link may lead back up
  for (const std::string& name : list_folder(folder)) {
    if (name.starts_with('.')) continue;  // hidden folders, and editors' and macOS's side files
    const std::string path = cat(folder, '/', name);
    if (fs::is_directory(path)) {
      add_folder(path, visited, files);
    } else if (name.ends_with(".cu")) {
      files.push_back(path);
    }
  }
}

Expected<Source> place_source(const std::string& path, const std::string& root) {
  std::string relative(below(root, path));
  // The two may reach the same folder through different links.
  if (relative.empty())
    relative = below(real_path(root), cat(real_path(parent_of(path)), '/', file_name_of(path)));
  if (relative.empty()) return usage_error(display_path(path), " is not below the root ", root);
  if (relative.find_first_of("\"\n\r\\") != std::string::npos) {
    return failure("the compilers cannot take a quote, a backslash or a line break in the name ",
                   relative, "; rename it");
  }
  return Source{root, relative, module_name(relative)};
}

}  // namespace

std::string Source::path() const { return cat(root == "/" ? "" : root, '/', relative); }

std::string module_name(std::string_view relative_path) {
  std::vector<std::string_view> parts = artifacts::split(relative_path, "/");
  if (!parts.empty() && parts.back().rfind('.') != 0)
    parts.back() = parts.back().substr(0, parts.back().rfind('.'));
  return join(parts, "::", artifacts::sanitize);
}

Expected<std::vector<Source>> find_sources(const std::vector<std::string>& inputs,
                                           const std::string& root) {
  std::vector<Source> sources;
  std::set<std::string> seen;
  for (const std::string& input : inputs) {
    const std::string path = absolute_path(input);
    std::vector<std::string> files{path};
    const bool is_folder = fs::is_directory(path);
    if (is_folder) {
      std::set<std::string> visited;
      files.clear();
      add_folder(path, visited, files);
      if (files.empty())
        return failure("there is no .cu file in ", input, "; name other sources one by one");
    } else if (!fs::exists(path)) {
      return failure("there is no source or folder ", input);
    }
    const std::string base =
        !root.empty() ? absolute_path(root) : (is_folder ? path : parent_of(path));
    for (const std::string& file : files) {
      if (seen.insert(file).second) sources.push_back(KBUILD_TRY(place_source(file, base)));
    }
  }
  std::stable_sort(sources.begin(), sources.end(),
                   [](const Source& a, const Source& b) { return a.module < b.module; });
  return sources;
}

}  // namespace kbuild::tool
