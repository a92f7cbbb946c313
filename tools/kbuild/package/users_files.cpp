#include "package/users_files.hpp"

#include <set>

namespace kbuild::tool {

std::vector<UsersFile> users_files(const Source& source, const Context& context) {
  const View& view = context.plan.view_of(source);
  InputRecorder unused(context.snapshot, view);
  std::vector<UsersFile> files{{source.view_path(), &context.snapshot.get(source.path())}};
  std::set<Hash> seen;
  const auto follow = [&](const HeaderUse& header, const std::string& includer) {
    const auto found = find_header(header, includer, view, unused);
    if (found && View::is_users(found->path) && seen.insert(found->file->state.contents).second)
      files.push_back({found->path, found->file});
  };
  for (const std::string& name : view.pre_includes) follow({name, true}, "");
  for (std::size_t followed = 0; followed < files.size();) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): `follow` adds to the list
    const UsersFile file = files[followed++];
    for (const HeaderUse& header : context.facts.get(*file.contents, true).headers)
      follow(header, file.path);
  }
  return files;
}

}  // namespace kbuild::tool
