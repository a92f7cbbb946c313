// Finds a family's variants. Each is an ordinary artifact, whose name begins with the family's.

#include <filesystem>

#include "artifacts/names.hpp"
#include "artifacts/text.hpp"
#include "family/family_state.hpp"
#include "load/explain.hpp"
#include "load/loader_state.hpp"
#include "load/registry.hpp"

namespace kbuild {

using namespace detail;
using artifacts::cat;

namespace {

/// `stem` is `pkg/mod__fn`.
std::vector<artifacts::Container> variants_in(const Place& place, const std::string& stem,
                                              const std::string& name) {
  const std::string own_file = cat(stem, artifacts::artifact_extension);
  const std::string package = stem.substr(0, stem.find('/'));
  std::vector<artifacts::Container> found;
  for (const std::string& file : place.list(package)) {
    const std::string member = cat(package, '/', file);
    if (!member.starts_with(stem + '_') || !member.ends_with(artifacts::artifact_extension))
      continue;
    const auto bytes = place.read(member);
    if (!bytes) continue;
    artifacts::Container artifact = open_artifact(place, member, *bytes);
    const auto& variant = artifact.kernel->variant;
    if (variant && artifacts::artifact_path(variant->family) == own_file)
      found.push_back(std::move(artifact));
  }
  if (!found.empty()) return found;
  throw_if_build_failed(place, own_file, name);
  if (!place.read(own_file)) return found;
  throw Error(ErrorCode::unknown_name,
              cat("cannot load the family ", name,
                  ": that is a single kernel\n  load it with load_kernel"));
}

}  // namespace

std::vector<artifacts::Container> Resolver::find_family(const std::string& name_or_path,
                                                        const Binary* caller) {
  if (!is_kernel_name(name_or_path)) {
    const auto path =
        std::filesystem::absolute(name_or_path.empty() ? "." : name_or_path).lexically_normal();
    const auto place = open(path.parent_path().parent_path());
    const std::string stem = path.parent_path().filename() / path.filename();
    auto found = variants_in(*place, stem, name_or_path);
    if (found.empty())
      throw missing_file(name_or_path, *place, cat(stem, artifacts::artifact_extension));
    return found;
  }
  const auto file = artifacts::artifact_path(name_or_path);
  const Places places =
      places_for(artifacts::sanitize(artifacts::package_of(name_or_path)), caller);
  for (const auto& place : file ? places : Places{}) {
    auto found = variants_in(*place, file->substr(0, file->rfind('.')), name_or_path);
    if (!found.empty()) return found;
  }
  throw missing_name(name_or_path, places);
}

Family Loader::load_family_for(const Binary& caller, const std::string& name_or_path) {
  LoaderState& loader = state();
  const auto key =
      is_kernel_name(name_or_path)
          ? std::pair(name_or_path,
                      copy_for(caller, artifacts::sanitize(artifacts::package_of(name_or_path))))
          : std::pair((std::filesystem::current_path() / name_or_path).string(), 0U);
  const std::lock_guard lock(loader.resolver_mutex);
  std::shared_ptr<const FamilyState>& family = loader.families[key];
  if (!family) {
    std::vector<Kernel> variants;
    for (artifacts::Container& artifact : loader.resolver.find_family(name_or_path, &caller))
      variants.push_back(Access::wrap<Kernel>(loader.loaded.make(caller, std::move(artifact))));
    family = std::make_shared<const FamilyState>(std::move(variants));
  }
  return Access::wrap<Family>(family);
}

}  // namespace kbuild
