#include "plan/plan.hpp"

#include <fnmatch.h>

#include <set>

namespace kbuild::tool {

std::vector<artifacts::Arch> Plan::targets() const {
  std::set<artifacts::Arch> distinct;
  for (const artifacts::Arch image : images) distinct.insert(image.as(artifacts::Arch::Code::ptx));
  return {distinct.rbegin(), distinct.rend()};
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
