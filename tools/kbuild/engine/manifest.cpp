#include "engine/manifest.hpp"

#include <unistd.h>

namespace kbuild::tool {
namespace {

constexpr std::size_t most_results = 8;

}  // namespace

Manifest::Manifest(Steps& steps, Snapshot& snapshot, const View& view, Step step,
                   std::vector<std::string> programs)
    : steps_(&steps),
      snapshot_(&snapshot),
      view_(&view),
      step_(std::move(step)),
      programs_(std::move(programs)),
      name_(steps.name_of(step_)),
      results_(steps.storage_.get<std::vector<Result>>(name_).value_or(std::vector<Result>())) {}

std::string Manifest::explain_miss() const {
  if (results_.empty()) return "it is not in the cache";
  return first_change(results_[0].inputs, *snapshot_, *view_)
      .value_or("its result has left the cache, or was damaged");
}

Hash Manifest::add_result(std::vector<Input> inputs) {
  const Hash name = Hash::of(artifacts::encode(name_, inputs));
  // Another build may have added some meanwhile.
  results_ = steps_->storage_.get<std::vector<Result>>(name_).value_or(std::vector<Result>());
  std::erase_if(results_, [&](const Result& old) { return old.name == name; });
  results_.insert(results_.begin(), {std::move(inputs), name});
  results_.resize(std::min(results_.size(), most_results));
  steps_->storage_.put(name_, results_);
  return name;
}

std::optional<std::string> Manifest::shared_key(bool to_write) {
  if (programs_.empty() || !steps_->has_remote() || (to_write && !steps_->remote_->may_write()))
    return std::nullopt;
  std::string key = step_.kind + step_.inputs.text();
  std::vector<std::string> programs = programs_;
  programs.push_back(cat("/proc/", getpid(), "/exe"));
  for (const std::string& program : programs) {
    const remote::Digest& digest = steps_->shared_digest(program);
    if (digest.hash.empty()) return std::nullopt;
    key += digest.hash;
  }
  return key;
}

std::string Manifest::with_contents(std::string key, const std::vector<std::string>& paths) {
  key += artifacts::encode(paths);
  for (const std::string& path : paths) key += snapshot_->strong_digest(view_->real(path));
  return key;
}

std::optional<Manifest::Hit<std::string>> Manifest::find_shared() {
  const std::optional<std::string> key = shared_key(false);
  if (!key) return std::nullopt;
  remote::Client& remote = *steps_->remote_;
  Trace::Span span(steps_->trace(), "remote-source-miss", step_.subject);
  const auto paths = artifacts::decode<std::vector<std::string>>(remote.get(*key).value_or(""));
  auto bytes = paths ? remote.get(with_contents(*key, *paths)) : std::nullopt;
  if (!bytes) return std::nullopt;
  Hit<std::string> hit{{std::move(*bytes)}};
  for (const std::string& path : *paths)
    hit.inputs.push_back({path, snapshot_->get(view_->real(path)).state});
  if (first_twins(hit.inputs, *snapshot_, *view_)) return std::nullopt;
  span.set_phase("remote-source-hit");
  span.add_figure("bytes_received", hit.value.size());
  remote.count_found_source();
  return hit;
}

void Manifest::share(const std::string& key, const std::vector<Input>& inputs, std::string bytes) {
  std::vector<std::string> paths;
  paths.reserve(inputs.size());
  for (const Input& input : inputs) paths.push_back(input.path);
  steps_->remote_->put(with_contents(key, paths), std::move(bytes));
  steps_->remote_->put(key, artifacts::encode(paths));
}

}  // namespace kbuild::tool
