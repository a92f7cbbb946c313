#include "driver/source_cache.hpp"

namespace kbuild::tool {
namespace {

constexpr std::size_t max_variants = 8;

}  // namespace

SourceCache::SourceCache(Session& session, const Source& source, const std::string& appendix)
    : session_(session),
      source_(source),
      key_(session.compiler_key("source", source)),
      latest_(Key().add("latest build", source.path(), session.plan().package).hash()) {
  const Plan& plan = session.plan();
  key_.add("the source", source.relative, session.snapshot.get(source.path()).state)
      .add("the architectures", plan.images)
      .add("the back end", plan.backend, plan.flags.nvcc_only)
      .add("the exports", appendix)
      .add("--only", plan.only, plan.only.empty() ? "" : plan.package);
}

std::optional<SourceCache::Hit> SourceCache::find() {
  variants_ =
      session_.store.get<std::vector<Variant>>(key_.hash()).value_or(std::vector<Variant>());
  for (Variant& variant : variants_) {
    if (first_change(variant.inputs, session_.snapshot, session_.mounts(source_))) continue;
    if (auto product = session_.store.get<Product>(variant.product)) {
      note_as_latest();
      return Hit{std::move(*product), std::move(variant.inputs)};
    }
  }
  return std::nullopt;
}

SourceCache::Miss SourceCache::explain_miss() const {
  const auto latest = session_.store.get<Key>(latest_);
  const std::vector<std::string> changed =
      latest ? key_.differences(*latest) : std::vector<std::string>();
  if (!changed.empty()) return {join(changed, " and ") + " changed", true};
  if (variants_.empty()) return {"it is not in the cache", latest.has_value()};
  return {first_change(variants_[0].inputs, session_.snapshot, session_.mounts(source_))
              .value_or("its result has left the cache, or was damaged"),
          false};
}

void SourceCache::store(const Product& product, std::vector<Input> inputs) {
  const Hash contents = Hash::of(artifacts::encode(product));
  const std::string same_inputs = artifacts::encode(inputs);
  std::erase_if(variants_,
                [&](const Variant& old) { return artifacts::encode(old.inputs) == same_inputs; });
  variants_.insert(variants_.begin(), {std::move(inputs), contents});
  variants_.resize(std::min(variants_.size(), max_variants));
  session_.store.put(contents, product);
  session_.store.put(key_.hash(), variants_);
  variants_.clear();
  note_as_latest();
}

void SourceCache::note_as_latest() {
  const auto latest = session_.store.get<Key>(latest_);
  if (!latest || latest->hash() != key_.hash()) session_.store.put(latest_, key_);
}

}  // namespace kbuild::tool
