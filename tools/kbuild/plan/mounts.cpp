#include "plan/mounts.hpp"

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
  // Named again by the user, the toolkit's folders are still the toolkit's.
  const auto add_users = [&](const std::vector<std::string>& folders, const char* prefix,
                             std::vector<std::string>& dirs) {
    std::size_t number = 0;
    for (const std::string& folder : folders) {
      const std::string real = real_path(folder);
      if (real == toolkit.cccl_dir || llvm::is_contained(toolkit.include_dirs, real)) continue;
      dirs.push_back(mount(prefix, number++, folder));
    }
  };
  add_users(flags.include_dirs, "i", include_dirs_);
  for (std::size_t i = 0; i < toolkit.include_dirs.size(); ++i) {
    include_dirs_.push_back(mount("cuda", i, toolkit.include_dirs[i]));
  }
  add_users(flags.system_include_dirs, "s", system_include_dirs_);
  if (!toolkit.cccl_dir.empty()) {
    system_include_dirs_.push_back(mount("cuda", toolkit.include_dirs.size(), toolkit.cccl_dir));
  }
  for (const std::string& file : flags.pre_includes) {
    pre_includes_.push_back(
        file.starts_with('/')
            ? cat(mount("p", pre_includes_.size(), parent_of(file)), '/', file_name_of(file))
            : file);
  }
  search_dirs_ = include_dirs_;
  search_dirs_.insert(search_dirs_.end(), system_include_dirs_.begin(), system_include_dirs_.end());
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

std::string Mounts::real(std::string_view view_path) const {
  if (view_path.starts_with("./")) return real(view_path.substr(2));  // as clang spells some
  const std::string_view name = view_path.substr(0, view_path.find('/'));
  for (const Mount& candidate : mounts_) {
    if (candidate.name == name) return cat(candidate.folder, view_path.substr(name.size()));
  }
  return std::string(view_path);
}

}  // namespace kbuild::tool
