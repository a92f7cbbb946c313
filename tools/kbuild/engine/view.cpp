#include "engine/view.hpp"

#include "artifacts/encoding.hpp"
#include "support/files.hpp"

namespace kbuild::tool {

std::string View::identity() const {
  std::string text = artifacts::encode(stand_in);
  for (const Link& one : links) text += artifacts::encode(one.name, one.folder);
  return text;
}

bool View::is_toolkit(std::string_view view_path) {
  if (!view_path.starts_with("cuda")) return false;
  const std::string_view name = view_path.substr(0, view_path.find('/'));
  return name.size() > 4 && llvm::all_of(name.substr(4), artifacts::is_digit) &&
         stays_below(name, view_path);
}

std::string View::real(std::string_view view_path) const {
  if (view_path.starts_with("./")) return real(view_path.substr(2));  // as clang spells some
  const std::string_view name = view_path.substr(0, view_path.find('/'));
  for (const Link& candidate : links) {
    if (candidate.name == name) return cat(candidate.folder, view_path.substr(name.size()));
  }
  return std::string(view_path);
}

}  // namespace kbuild::tool
