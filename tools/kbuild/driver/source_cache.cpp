#include "driver/source_cache.hpp"

#include "compile/compiler.hpp"

namespace kbuild::tool {

SourceCache::SourceCache(const Context& context, Key programs, const Source& source,
                         const std::string& appendix)
    : context_(context),
      source_(source),
      key_(std::move(programs)),
      latest_(Key().add("latest build", source.path(), context.plan.package).hash()) {
  const Plan& plan = context.plan;
  add_flags(key_, plan, plan.mounts_of(source))
      .add("the flags for ptxas", plan.flags.ptxas, plan.flags.entries)
      .add("the source", source.relative, context.snapshot.get(source.path()).state)
      .add("the architectures", plan.images)
      .add("the exports", appendix)
      .add("--only", plan.only, plan.only.empty() ? "" : plan.package);
}

Manifest SourceCache::manifest() const {
  return {context_.steps.storage(), key_.hash(), context_.snapshot,
          context_.plan.mounts_of(source_)};
}

std::optional<Manifest::Hit<Product>> SourceCache::find() {
  auto hit = manifest().find<Product>();
  if (hit) note_as_latest();
  return hit;
}

SourceCache::Miss SourceCache::explain_miss() const {
  const auto latest = context_.steps.storage().get<Key>(latest_);
  const std::vector<std::string> changed =
      latest ? key_.differences(*latest) : std::vector<std::string>();
  if (changed.empty()) return {manifest().explain_miss()};
  return {join(changed, " and ") + " changed", true};
}

void SourceCache::store(const Product& product, std::vector<Input> inputs) {
  manifest().store(product, std::move(inputs));
  note_as_latest();
}

void SourceCache::note_as_latest() {
  const auto latest = context_.steps.storage().get<Key>(latest_);
  if (!latest || latest->hash() != key_.hash()) context_.steps.storage().put(latest_, key_);
}

}  // namespace kbuild::tool
