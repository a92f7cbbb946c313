#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cache/inputs.hpp"
#include "cache/storage.hpp"

namespace kbuild::tool {

/// The place in the cache of work that learns its inputs only as it runs, as a preprocessor does.
/// One key leads to a few results, each with the files that it holds for.
class Manifest {
 public:
  template <class T>
  struct Hit {
    T value;
    std::vector<Input> inputs;
  };

  Manifest(Storage& storage, const Hash& key, Snapshot& snapshot, const Mounts& mounts);

  template <class T>
  std::optional<Hit<T>> find() const {
    for (const Variant& variant : variants_) {
      if (first_change(variant.inputs, *snapshot_, *mounts_)) continue;
      if (auto value = storage_->get<T>(variant.result))
        return Hit<T>{std::move(*value), variant.inputs};
    }
    return std::nullopt;
  }

  template <class T>
  void store(const T& value, std::vector<Input> inputs) {
    const Hash result = Hash::of(artifacts::encode(key_, inputs));
    storage_->put(result, value);
    add({std::move(inputs), result});
  }

  /// After `find` has found nothing.
  std::string explain_miss() const;

 private:
  struct Variant {
    std::vector<Input> inputs;
    Hash result;
    static void fields(auto& self, auto& visit) { visit(self.inputs, self.result); }
  };

  void add(Variant variant);

  Storage* storage_;
  Hash key_;
  Snapshot* snapshot_;
  const Mounts* mounts_;
  std::vector<Variant> variants_;  // the latest first
};

}  // namespace kbuild::tool
