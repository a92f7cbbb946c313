#include "load/resolve.hpp"

#include <cstdlib>
#include <filesystem>

#include "artifacts/names.hpp"
#include "cuda/log.hpp"
#include "load/explain.hpp"
#include "load/registry.hpp"

namespace kbuild::detail {

using artifacts::cat;

bool is_kernel_name(const std::string& name_or_path) {
  return name_or_path.find("::") != std::string::npos &&
         name_or_path.find('/') == std::string::npos &&
         !name_or_path.ends_with(artifacts::artifact_extension);
}

void Resolver::add_search_path(const std::string& path) {
  search_paths_.push_back(std::filesystem::absolute(path.empty() ? "." : path));
}

std::shared_ptr<const Place> Resolver::open(const std::string& path) {
  const auto known = opened_.find(path);
  if (known != opened_.end()) return known->second;
  auto place = Place::open(path);
  if (place->is_pack() && path.starts_with('/')) opened_.emplace(path, place);
  return place;
}

Resolver::Places Resolver::places_for(const std::string& package, const Binary* caller) {
  Places places;
  if (const char* paths = std::getenv("KBUILD_PATH")) {
    for (const std::string_view path : artifacts::split(paths, ":")) {
      places.push_back(open(std::string(path)));
    }
  }
  for (const std::string& path : search_paths_) places.push_back(open(path));
  for (auto& place : registered_places(package, caller)) places.push_back(std::move(place));
  return places;
}

artifacts::Container Resolver::find(const std::string& name_or_path, const Binary* caller) {
  return is_kernel_name(name_or_path) ? find_by_name(name_or_path, caller)
                                      : find_by_path(name_or_path);
}

artifacts::Container Resolver::find_by_name(const std::string& name, const Binary* caller) {
  const auto member = artifacts::artifact_path(name);
  const Places places = places_for(artifacts::sanitize(artifacts::package_of(name)), caller);
  for (const auto& place : member ? places : Places{}) {
    const auto bytes = place->read(*member);
    log("look for ", name, " in ", place->label(), bytes ? ": found" : ": not there");
    if (!bytes) {
      // A later place may hold an older build, which must not stand in for a failed one.
      throw_if_build_failed(*place, *member, name);
      continue;
    }
    artifacts::Container artifact = open_artifact(*place, *member, *bytes);
    if (artifacts::artifact_path(artifact.kernel->name) == member) return artifact;
    throw damaged(place->path_of(*member),
                  {cat("it holds ", artifact.kernel->name, ", not ", name)});
  }
  throw missing_name(name, places);
}

artifacts::Container Resolver::find_by_path(const std::string& path) {
  log("read ", path);
  if (const auto bytes = read_file(path)) return open_artifact(*Place::folder(""), path, *bytes);

  const std::filesystem::path file =
      std::filesystem::absolute(path.empty() ? "." : path).lexically_normal();
  const auto place = open(file.parent_path().parent_path());
  const std::string member = file.parent_path().filename() / file.filename();
  if (const auto bytes = place->read(member)) return open_artifact(*place, member, *bytes);
  throw_if_build_failed(*place, member, "");
  throw missing_file(path, *place, member);
}

std::vector<artifacts::Container> Resolver::find_package(const std::string& package,
                                                         const Binary* caller) {
  const std::string folder = artifacts::sanitize(package);
  const Places places = places_for(folder, caller);
  for (const auto& place : folder.empty() ? Places{} : places) {
    std::vector<artifacts::Container> found;
    const std::vector<std::string> files = place->list(folder);
    found.reserve(files.size());
    for (const std::string& file : files) {
      const std::string member = cat(folder, '/', file);
      if (file.ends_with(artifacts::failure_extension))
        throw_failure_report(*place, member, package);
      if (!file.ends_with(artifacts::artifact_extension)) continue;
      if (const auto bytes = place->read(member))
        found.push_back(open_artifact(*place, member, *bytes));
    }
    if (!found.empty()) return found;
  }
  throw missing_name(package, places);
}

artifacts::Container find_artifact(const std::string& name_or_path,
                                   const std::string& search_path) {
  Resolver resolver;
  if (!search_path.empty()) resolver.add_search_path(search_path);
  return resolver.find(name_or_path);
}

}  // namespace kbuild::detail
