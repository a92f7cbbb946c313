#include "toolchain/plan.hpp"

#include <fnmatch.h>
#include <llvm/Support/FileSystem.h>

#include <set>

#include "support/built_in_headers.hpp"

namespace kbuild::tool {

View view_for(const Flags& flags, const Toolkit& toolkit, const std::string& root) {
  View view{.links = {{"src", root}, {"kbuild", std::string(built_in_folder)}},
            .stand_in = flags.stand_in,
            .include_dirs = {std::string(View::annotations)}};
  const auto link = [&](std::string_view prefix, std::size_t number, const std::string& folder) {
    view.links.push_back({cat(prefix, number), folder});
    return view.links.back().name;
  };
  if (view.stand_in) view.include_dirs.emplace_back(View::host_headers);
  for (std::size_t i = 0; i < flags.named.folders.size(); ++i)
    view.links.push_back({NamedPaths::link_name(i), flags.named.folders[i]});
  std::vector<std::string> toolkits;
  toolkits.reserve(toolkit.include_dirs.size());
  std::map<std::string, std::string> by_real_path;
  for (const std::string& folder : toolkit.include_dirs)
    toolkits.push_back(by_real_path[folder] = link("cuda", toolkits.size(), folder));
  if (!toolkit.cccl_dir.empty())
    by_real_path[toolkit.cccl_dir] = link("cuda", toolkits.size(), toolkit.cccl_dir);
  // Named again by the user, the toolkit's folders are still the toolkit's.
  const auto add_folders = [&](const std::vector<std::string>& folders, const char* prefix,
                               std::vector<std::string>& dirs) {
    std::size_t number = 0;
    for (const std::string& folder : folders) {
      const auto own = by_real_path.find(real_path(folder));
      dirs.push_back(own != by_real_path.end() ? own->second : link(prefix, number++, folder));
    }
  };
  add_folders(flags.include_dirs, "i", view.include_dirs);
  llvm::append_range(view.include_dirs, toolkits);
  add_folders(flags.environment_dirs, "ei", view.include_dirs);
  add_folders(flags.system_include_dirs, "s", view.system_include_dirs);
  if (!toolkit.cccl_dir.empty()) view.system_include_dirs.push_back(by_real_path[toolkit.cccl_dir]);
  add_folders(flags.environment_system_dirs, "es", view.system_include_dirs);
  for (const std::string& file : flags.pre_includes) {
    view.pre_includes.push_back(
        file.starts_with('/')
            ? cat(link("p", view.pre_includes.size(), parent_of(file)), '/', file_name_of(file))
            : file);
  }
  // As for a compiler, a folder counts where it first comes, and as a system folder if it is both.
  std::set<std::string> seen;
  for (auto* dirs : {&view.system_include_dirs, &view.include_dirs}) {
    std::erase_if(*dirs, [&](const std::string& dir) {
      return !seen.insert(real_path(view.real(dir))).second;
    });
  }
  view.search_dirs = view.include_dirs;
  llvm::append_range(view.search_dirs, view.system_include_dirs);
  return view;
}

std::vector<artifacts::Arch> Plan::targets() const {
  std::set<artifacts::Arch> distinct;
  for (const artifacts::Arch image : images) distinct.insert(image.as(artifacts::Arch::Code::ptx));
  return {distinct.rbegin(), distinct.rend()};
}

std::vector<Plan*> Plan::with_subplans() {
  std::vector<Plan*> all{this};
  for (Plan& subplan : subplans) all.push_back(&subplan);
  return all;
}

std::size_t Plan::add_subplan(Flags its_flags, std::string its_archs) {
  subplans.push_back({.package = package,
                      .archs = std::move(its_archs),
                      .flags = std::move(its_flags),
                      .backend = backend,
                      .compiles_whole = compiles_whole,
                      .contracts = contracts,
                      .only = only,
                      .is_lazy = is_lazy,
                      .lists_only = lists_only,
                      .further_values = further_values,
                      .toolkit = toolkit});
  subplans.back().settle(sources);
  return subplans.size();
}

void Plan::settle(const std::vector<Source>& all_sources) {
  host_compiler = find_host_compiler(flags.ccbin);
  for (const Source& source : all_sources) {
    if (!views.contains(source.root))
      views.emplace(source.root, view_for(flags, toolkit, source.root));
  }
}

std::string Plan::arch_list() const {
  std::set<unsigned> numbers;
  for (const artifacts::Arch image : images) numbers.insert(image.capability * 10U);
  return join(numbers, ",");
}

std::vector<std::string> Plan::device_libraries() const {
  std::vector<std::string> archives;
  if (!flags.relocatable) return archives;
  std::vector<std::string> dirs = flags.library_dirs;
  dirs.push_back(parent_of(toolkit.device_runtime));
  // As for nvlink, a name with no archive is one of the host's libraries.
  for (const std::string& name : flags.libraries) {
    const auto archive_in = [&](const std::string& dir) { return cat(dir, "/lib", name, ".a"); };
    const auto dir = llvm::find_if(
        dirs, [&](const std::string& one) { return llvm::sys::fs::exists(archive_in(one)); });
    if (dir != dirs.end()) archives.push_back(archive_in(*dir));
  }
  if (!toolkit.device_runtime.empty()) archives.push_back(toolkit.device_runtime);
  return archives;
}

std::vector<std::string> Plan::only_for(const Source& source) const {
  if (!is_lazy || llvm::is_contained(only, "*")) return only;
  std::vector<std::string> own{""};
  llvm::copy_if(only, std::back_inserter(own), [&](const std::string& name) {
    return name.starts_with(cat(package, "::", source.module, "::"));
  });
  return own;
}

bool Plan::selects(const Source& source, const std::string& function) const {
  for (const std::string& glob : only) {
    for (const std::string& name : {function, cat(source.module, "::", function),
                                    cat(package, "::", source.module, "::", function)}) {
      if (fnmatch(glob.c_str(), name.c_str(), 0) == 0) return true;
    }
  }
  return only.empty();
}

}  // namespace kbuild::tool
