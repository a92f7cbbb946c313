#include "compile/users_names.hpp"

#include "scan/names.hpp"

namespace kbuild::tool {

void UsersNames::scan() {
  std::call_once(scanned_, [&] {
    for (const Input& input : files_.inputs()) {
      if (!Mounts::is_users(input.path)) continue;
      FileNames names = FileNames::of(snapshot_.get(mounts_.real(input.path)).text);
      identifiers_.merge(names.identifiers);
      namespaces_.merge(names.namespaces);
    }
  });
}

bool UsersNames::may_declare(const std::string& name) {
  if (name.starts_with('$')) return false;
  scan();
  const std::size_t last = name.rfind("::");
  if (last == std::string::npos) return identifiers_.contains(name);
  return namespaces_.contains(name.substr(0, last)) && identifiers_.contains(name.substr(last + 2));
}

const NameSet& UsersNames::namespaces() {
  scan();
  return namespaces_;
}

}  // namespace kbuild::tool
