#include "commands/collection.hpp"

#include <llvm/Support/FileSystem.h>

#include "artifacts/names.hpp"
#include "for_tool.hpp"
#include "kbuild/loader.hpp"
#include "support/files.hpp"

namespace kbuild::tool {
namespace {

using detail::Place;

bool is_single_artifact(const std::string& path) {
  return !llvm::sys::fs::is_directory(path) &&
         (path.ends_with(artifacts::artifact_extension) || !Place::holds_pack(path));
}

}  // namespace

llvm::Error for_each_artifact(
    const std::string& path,
    llvm::function_ref<void(const std::string& file, artifacts::Container& artifact)> visit) {
  std::vector<std::string> faults;
  const auto attempt = [&](auto step) {
    try {
      step();
    } catch (const Error& error) {
      faults.emplace_back(error.what());
    }
  };
  bool found_any = false;
  const auto visit_package = [&](const Place& place, const std::string& package) {
    for (const std::string& file : place.list(package)) {
      const std::string member = cat(package, '/', file);
      if (file.ends_with(artifacts::failure_extension))
        attempt([&] { throw_failure_report(place, member, package); });
      if (!file.ends_with(artifacts::artifact_extension)) continue;
      found_any = true;
      attempt([&] {
        artifacts::Container artifact =
            open_artifact(place, member, place.read(member).value_or(""));
        visit(place.path_of(member), artifact);
      });
    }
  };
  attempt([&] {
    if (is_single_artifact(path)) {
      artifacts::Container artifact = detail::Resolver().find(path);
      found_any = true;
      return visit(path, artifact);
    }
    // A package's folder has its artifacts directly in it.
    std::string folder = path;
    while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
    if (folder.ends_with('.')) folder = absolute_path(folder);
    if (llvm::sys::fs::is_directory(path))
      visit_package(*Place::folder(parent_of(folder)), file_name_of(folder));
    if (found_any) return;
    const auto place = Place::open(path);
    for (const std::string& package : place->list("")) visit_package(*place, package);
  });
  if (!faults.empty()) return failure(join(faults, "\nkbuild: error: "));
  if (!found_any)
    return failure("there is no artifact in ", path, "; name the output folder of 'kbuild build'");
  return llvm::Error::success();
}

}  // namespace kbuild::tool
