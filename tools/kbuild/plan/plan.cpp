#include "plan/plan.hpp"

#include <fnmatch.h>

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
