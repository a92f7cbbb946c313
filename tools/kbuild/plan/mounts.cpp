#include "plan/mounts.hpp"

#include <map>
#include <set>

#include "artifacts/encoding.hpp"
#include "support/built_in_headers.hpp"

namespace kbuild::tool {

Mounts::Mounts(const Flags& flags, const Toolkit& toolkit, const std::string& root)
    : mounts_{{"src", root}, {"kbuild", std::string(built_in_folder)}},
      stand_in_(flags.stand_in),
      include_dirs_{std::string(annotations)} {
  if (stand_in_) include_dirs_.emplace_back(host_headers);
  for (std::size_t i = 0; i < flags.named.folders.size(); ++i)
    mounts_.push_back({NamedPaths::link_name(i), flags.named.folders[i]});
  std::vector<std::string> toolkits;
  toolkits.reserve(toolkit.include_dirs.size());
  std::map<std::string, std::string> by_real_path;
  for (const std::string& folder : toolkit.include_dirs)
    toolkits.push_back(by_real_path[folder] = mount("cuda", toolkits.size(), folder));
  if (!toolkit.cccl_dir.empty())
    by_real_path[toolkit.cccl_dir] = mount("cuda", toolkits.size(), toolkit.cccl_dir);
  // Named again by the user, the toolkit's folders are still the toolkit's.
  const auto add_users = [&](const std::vector<std::string>& folders, const char* prefix,
                             std::vector<std::string>& dirs) {
    std::size_t number = 0;
    for (const std::string& folder : folders) {
      const auto own = by_real_path.find(real_path(folder));
      dirs.push_back(own != by_real_path.end() ? own->second : mount(prefix, number++, folder));
    }
  };
  add_users(flags.include_dirs, "i", include_dirs_);
  llvm::append_range(include_dirs_, toolkits);
  add_users(flags.environment_dirs, "ei", include_dirs_);
  add_users(flags.system_include_dirs, "s", system_include_dirs_);
  if (!toolkit.cccl_dir.empty()) system_include_dirs_.push_back(by_real_path[toolkit.cccl_dir]);
  add_users(flags.environment_system_dirs, "es", system_include_dirs_);
  for (const std::string& file : flags.pre_includes) {
    pre_includes_.push_back(
        file.starts_with('/')
            ? cat(mount("p", pre_includes_.size(), parent_of(file)), '/', file_name_of(file))
            : file);
  }
  // As for a compiler, a folder counts where it first comes, and as a system folder if it is both.
  std::set<std::string> seen;
  for (auto* dirs : {&system_include_dirs_, &include_dirs_}) {
    std::erase_if(
        *dirs, [&](const std::string& dir) { return !seen.insert(real_path(real(dir))).second; });
  }
  search_dirs_ = include_dirs_;
  llvm::append_range(search_dirs_, system_include_dirs_);
}

std::string Mounts::mount(std::string_view prefix, std::size_t number, const std::string& folder) {
  mounts_.push_back({cat(prefix, number), folder});
  return mounts_.back().name;
}

std::string Mounts::identity() const {
  std::string text = artifacts::encode(stand_in_);
  for (const Mount& one : mounts_) text += artifacts::encode(one.name, one.folder);
  return text;
}

bool Mounts::is_toolkit(std::string_view view_path) {
  if (!view_path.starts_with("cuda")) return false;
  const std::string_view name = view_path.substr(0, view_path.find('/'));
  return name.size() > 4 && llvm::all_of(name.substr(4), artifacts::is_digit) &&
         stays_below(name, view_path);
}

std::string Mounts::real(std::string_view view_path) const {
  if (view_path.starts_with("./")) return real(view_path.substr(2));  // as clang spells some
  const std::string_view name = view_path.substr(0, view_path.find('/'));
  for (const Mount& candidate : mounts_) {
    if (candidate.name == name) return cat(candidate.folder, view_path.substr(name.size()));
  }
  return std::string(view_path);
}

}  // namespace kbuild::tool
