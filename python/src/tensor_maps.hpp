#pragma once

#include "arrays.hpp"

namespace kbuild::python {

/// A tensor map, and the array that it describes.
class HeldTensorMap {
 public:
  HeldTensorMap(nb::handle array, TensorMapOptions options, bool is_read_only);

  nb::handle array() const { return array_; }
  const TensorMap& map() const { return *map_; }
  /// How this kernel takes the array, as if that were an argument of its own.
  detail::Slot slot_in(const detail::SignatureState& signature) const;
  /// `buffer` is the array as it is now. Throws a `Refusal`.
  void require_unmoved(const Argument& buffer) const;

 private:
  nb::object array_;
  detail::Slot slot_;
  detail::AddressRange memory_;
  std::unique_ptr<TensorMap> map_;
};

}  // namespace kbuild::python
