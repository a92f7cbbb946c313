#include "plan/plan.hpp"

#include <fnmatch.h>
#include <llvm/Support/FileSystem.h>

#include <set>

namespace kbuild::tool {

std::vector<artifacts::Arch> Plan::targets() const {
  std::set<artifacts::Arch> distinct;
  for (const artifacts::Arch image : images) distinct.insert(image.as(artifacts::Arch::Code::ptx));
  return {distinct.rbegin(), distinct.rend()};
}

std::vector<Plan*> Plan::with_variants() {
  std::vector<Plan*> all{this};
  for (Plan& variant : variants) all.push_back(&variant);
  return all;
}

std::size_t Plan::add_variant(Flags its_flags, std::string its_archs) {
  variants.push_back({.package = package,
                      .archs = std::move(its_archs),
                      .flags = std::move(its_flags),
                      .backend = backend,
                      .compiles_whole = compiles_whole,
                      .only = only,
                      .toolkit = toolkit});
  variants.back().settle(sources);
  return variants.size();
}

void Plan::settle(const std::vector<Source>& all_sources) {
  host_compiler = find_host_compiler(flags.ccbin);
  for (const Source& source : all_sources)
    mounts.try_emplace(source.root, flags, toolkit, source.root);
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
