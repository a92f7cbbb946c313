#include "backend/users_names.hpp"

namespace kbuild::tool {

const FileNames& UsersNames::all() {
  std::call_once(scanned_, [&] {
    for (const Input& input : files_.inputs()) {
      if (!View::is_users(input.path)) continue;
      FileNames names = FileNames::of(snapshot_.get(view_.real(input.path)).text);
      all_.identifiers.merge(names.identifiers);
      all_.namespaces.merge(names.namespaces);
      all_.undefined.merge(names.undefined);
      all_.headings.merge(names.headings);
    }
  });
  return all_;
}

bool UsersNames::may_declare(const std::string& name) {
  if (name.starts_with('$')) return false;
  const std::size_t last = name.rfind("::");
  if (last == std::string::npos) return all().identifiers.contains(name);
  return all().namespaces.contains(name.substr(0, last)) &&
         all().identifiers.contains(name.substr(last + 2));
}

}  // namespace kbuild::tool
