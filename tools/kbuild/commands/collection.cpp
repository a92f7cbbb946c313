#include "commands/collection.hpp"

#include <llvm/Support/FileSystem.h>

#include <map>
#include <set>

#include "artifacts/names.hpp"
#include "call/place.hpp"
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
    llvm::function_ref<void(const std::string& file, artifacts::Container& artifact)> visit,
    const NameSet* only) {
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
    // A build that names its files holds the lock itself, and a pack has none.
    const auto lock = llvm::expectedToOptional(
        only != nullptr ? Descriptor() : lock_folder(place.path_of(package)));
    for (const std::string& file : place.list(package)) {
      if (only != nullptr && !only->contains(file)) continue;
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
      artifacts::Container artifact = detail::find_artifact(path);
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

std::vector<std::string> Launchable::select_axes() const {
  std::vector<std::string> names;
  if (!is_family()) return names;
  for (const artifacts::AxisValue& value : kernels.front().variant->values) {
    if (!value.is_tuned) names.push_back(value.axis);
  }
  return names;
}

Expected<std::vector<Launchable>> launchables_in(const std::string& path, const NameSet* only) {
  std::vector<Launchable> all;
  std::set<std::string> seen;
  std::map<std::string, std::size_t> families;
  KBUILD_CHECK(for_each_artifact(
      path,
      [&](const std::string&, artifacts::Container& artifact) {
        artifacts::KernelInfo& kernel = *artifact.kernel;
        if (!seen.insert(kernel.name).second) return;
        const std::string name = kernel.variant ? kernel.variant->family : kernel.name;
        const std::size_t place =
            kernel.variant ? families.emplace(name, all.size()).first->second : all.size();
        if (place == all.size()) all.push_back({name});
        all[place].kernels.push_back(std::move(kernel));
      },
      only));
  for (const auto& [name, place] : families) {
    llvm::stable_sort(all[place].kernels, [](const auto& a, const auto& b) {
      return a.variant->order < b.variant->order;
    });
  }
  return all;
}

}  // namespace kbuild::tool
