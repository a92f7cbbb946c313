#include "cache/manifest.hpp"

namespace kbuild::tool {
namespace {

constexpr std::size_t max_variants = 8;

}  // namespace

Manifest::Manifest(Storage& storage, const Hash& key, Snapshot& snapshot, const Mounts& mounts)
    : storage_(&storage),
      key_(key),
      snapshot_(&snapshot),
      mounts_(&mounts),
      variants_(storage.get<std::vector<Variant>>(key).value_or(std::vector<Variant>())) {}

std::string Manifest::explain_miss() const {
  if (variants_.empty()) return "it is not in the cache";
  return first_change(variants_[0].inputs, *snapshot_, *mounts_)
      .value_or("its result has left the cache, or was damaged");
}

void Manifest::add(Variant variant) {
  std::erase_if(variants_, [&](const Variant& old) { return old.result == variant.result; });
  variants_.insert(variants_.begin(), std::move(variant));
  variants_.resize(std::min(variants_.size(), max_variants));
  storage_->put(key_, variants_);
}

}  // namespace kbuild::tool
