#include "load/explain.hpp"

#include <algorithm>

#include "artifacts/names.hpp"
#include "artifacts/text.hpp"
#include "load/registry.hpp"

namespace kbuild::detail {
namespace {

using artifacts::cat;
using artifacts::join;

std::vector<std::string> artifacts_in(const Place& place, const std::string& package) {
  std::vector<std::string> members;
  for (const std::string& file : place.list(package)) {
    if (file.ends_with(artifacts::artifact_extension)) members.push_back(cat(package, '/', file));
  }
  return members;
}

/// A file's name cannot tell `::` from `__`, so the artifact is asked.
std::string name_in(const Place& place, const std::string& member) {
  const auto artifact = artifacts::read_artifact(place.read(member).value_or(""));
  return artifact ? artifact->kernel->name : member;
}

/// The members nearest to a missing one: of its package or, if that is absent, of a package whose
/// name is nearly the same.
std::vector<std::string> nearest_members(const Place& place, const std::string& member) {
  const std::string package = member.substr(0, member.find('/'));
  if (package.empty()) return {};
  std::vector<std::string> members = artifacts_in(place, package);
  if (!members.empty()) return artifacts::nearest(member, members);
  for (const std::string& other : artifacts::nearest(package, place.list(""))) {
    if (!artifacts::is_misspelling(package, other)) continue;
    const std::vector<std::string> theirs = artifacts_in(place, other);
    members.insert(members.end(), theirs.begin(), theirs.end());
  }
  return artifacts::nearest(member, members);
}

std::string how_to_build(const std::string& package) {
  return cat("\n  build it with 'kbuild build SOURCE -o OUT_DIR -p ", package,
             "', or link its add_device_kernels() target");
}

}  // namespace

void throw_failure_report(const Place& place, const std::string& report, const std::string& name) {
  std::string text = place.read(report).value_or("");
  if (!text.starts_with(artifacts::failure_heading)) return;
  while (text.ends_with('\n')) text.pop_back();
  throw Error(ErrorCode::compile_failed,
              cat("cannot load ", name, ": ",
                  text.substr(std::min(text.size(), artifacts::failure_heading.size()))));
}

void throw_if_build_failed(const Place& place, const std::string& member, const std::string& name) {
  const std::size_t slash = member.find('/');
  const std::string stem = member.substr(0, member.rfind('.'));
  // The longest module that fits is the likeliest source.
  for (std::size_t end = stem.rfind("__"); end != std::string::npos && end > slash;
       end = stem.rfind("__", end - 1)) {
    const std::string guessed =
        cat(stem.substr(0, slash), "::", stem.substr(slash + 1, end - slash - 1),
            "::", stem.substr(end + 2));
    throw_failure_report(place, cat(stem.substr(0, end), artifacts::failure_extension),
                         name.empty() ? guessed : name);
  }
}

Error missing_name(const std::string& name,
                   const std::vector<std::shared_ptr<const Place>>& places) {
  const std::string package(artifacts::package_of(name));
  const std::string member = artifacts::artifact_path(name).value_or(
      cat(artifacts::sanitize(package), '/', artifacts::sanitize(name.substr(package.size()))));
  // The right package may be one that the program registered under another name.
  auto candidates = places;
  for (auto& place : registered_places(std::nullopt)) candidates.push_back(std::move(place));
  std::vector<std::string> names;
  bool has_package = false;
  for (const auto& place : candidates) {
    for (const std::string& near : nearest_members(*place, member)) {
      names.push_back(name_in(*place, near));
      has_package = has_package || near.starts_with(member.substr(0, member.find('/') + 1));
    }
  }
  std::erase(names, name);
  const std::string searched =
      places.empty()
          ? "\n  there was nowhere to look: set KBUILD_PATH to the output folder, or call "
            "add_search_path"
          : "\n  searched: " + join(places, ", ", [](const auto& place) { return place->label(); });
  const std::string heading = cat("cannot load ", name, ": ");
  if (names.empty()) {
    return {ErrorCode::not_built, cat(heading, "no package '", package, "' has been built",
                                      searched, how_to_build(package))};
  }
  return {ErrorCode::unknown_name,
          cat(heading, has_package ? "the package has no such kernel" : "there is no such package",
              "\n  the nearest names: ", join(artifacts::nearest(name, names), ", "), searched,
              has_package ? "" : how_to_build(package))};
}

Error missing_file(const std::string& path, const Place& place, const std::string& member) {
  const std::string heading = cat("cannot load ", path, ": there is no such file");
  const std::vector<std::string> near = nearest_members(place, member);
  if (near.empty()) {
    return {
        ErrorCode::not_built,
        cat(heading, "\n  searched: ", place.path_of(member),
            "\n  a kernel goes by its path, OUT_DIR/pkg/mod__fn.bin, or by its name, pkg::mod::fn",
            how_to_build("PKG"))};
  }
  return {ErrorCode::unknown_name, cat(heading, "\n  the nearest in ", place.label(), ": ",
                                       join(near, ", ", [&](const std::string& other) {
                                         return cat(other, " (", name_in(place, other), ')');
                                       }))};
}

}  // namespace kbuild::detail
