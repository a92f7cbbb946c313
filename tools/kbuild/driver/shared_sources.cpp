#include "driver/shared_sources.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/SHA256.h>
#include <unistd.h>

namespace kbuild::tool {

const std::string& SharedSources::digest_of(const Snapshot::File& file) {
  // By its place in the snapshot, since the files' own hash is the weaker one.
  return digests_.get(cat(reinterpret_cast<std::uintptr_t>(&file)), [&] {
    return artifacts::encode(
        file.state, llvm::toHex(llvm::SHA256::hash(llvm::arrayRefFromStringRef(file.text))));
  });
}

std::optional<std::string> SharedSources::key_of_paths(const Subject& subject) {
  const Context& context = subject.context;
  const Flags& flags = context.plan.flags;
  if (context.steps.remote() == nullptr || flags.records_paths() || !flags.named.contents.empty())
    return std::nullopt;
  std::vector<std::string> programs = subject.compiler.programs();
  if (programs.empty()) return std::nullopt;
  programs.insert(programs.end(), {context.plan.toolkit.ptxas, cat("/proc/", getpid(), "/exe")});
  std::string key = subject.key.text() + digest_of(context.snapshot.get(subject.source.path()));
  for (const std::string& program : programs) {
    if (program.empty()) continue;  // clang has no front end of its own
    const remote::Digest& digest = context.steps.shared_digest(program);
    if (digest.hash.empty()) return std::nullopt;
    key += digest.hash;
  }
  return key;
}

std::string SharedSources::key_of_result(const Subject& subject, std::string key,
                                         const std::vector<std::string>& paths) {
  const Mounts& mounts = subject.context.plan.mounts_of(subject.source);
  key += artifacts::encode(paths);
  for (const std::string& path : paths)
    key += digest_of(subject.context.snapshot.get(mounts.real(path)));
  return key;
}

std::optional<Manifest::Hit<Product>> SharedSources::find(const Subject& subject) {
  const Context& context = subject.context;
  const std::optional<std::string> key = key_of_paths(subject);
  remote::Client* remote = context.steps.remote();
  if (!key || remote == nullptr) return std::nullopt;
  Trace::Span span(context.steps.trace(), "remote-source-miss", subject.source.relative);
  const auto paths = artifacts::decode<std::vector<std::string>>(remote->get(*key).value_or(""));
  if (!paths) return std::nullopt;
  const std::string bytes = remote->get(key_of_result(subject, *key, *paths)).value_or("");
  auto product = artifacts::decode<Product>(bytes);
  if (!product) return std::nullopt;

  Manifest::Hit<Product> hit{std::move(*product)};
  const Mounts& mounts = context.plan.mounts_of(subject.source);
  for (const std::string& path : *paths)
    hit.inputs.push_back({path, context.snapshot.get(mounts.real(path)).state});
  if (first_twins(hit.inputs, context.snapshot, mounts)) return std::nullopt;
  span.set_phase("remote-source-hit");
  span.add_figure("bytes_received", bytes.size());
  remote->count_found_source();
  return hit;
}

void SharedSources::store(const Subject& subject, const Product& product,
                          const std::vector<Input>& inputs) {
  remote::Client* remote = subject.context.steps.remote();
  const auto key = remote != nullptr && remote->may_write() ? key_of_paths(subject) : std::nullopt;
  if (!key) return;
  std::vector<std::string> paths;
  paths.reserve(inputs.size());
  for (const Input& input : inputs) paths.push_back(input.path);
  remote->put(key_of_result(subject, *key, paths), artifacts::encode(product));
  remote->put(*key, artifacts::encode(paths));
}

}  // namespace kbuild::tool
