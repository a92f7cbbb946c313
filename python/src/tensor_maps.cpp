#include "tensor_maps.hpp"

namespace kbuild::python {
HeldTensorMap::HeldTensorMap(nb::handle array, TensorMapOptions options, bool is_read_only) try
    : array_(nb::borrow(array)),
      slot_{.kind = artifacts::ParamKind::pointer,
            .writable = !is_read_only,
            .order = options.shape.empty() ? detail::Order::strided : detail::Order::row_major,
            .type = &Type::of<std::uint8_t>()} {
  Exported exported(array, nb::none());
  DLTensor& tensor = exported.tensor;
  if (tensor.device.device_type == kDLCUDAManaged) {
    const nb::object place = frameworks().attr("current_place")();
    if (!place.is_none()) tensor.device.device_id = nb::cast<int>(place[0]);
  }
  const bool has_own_shape = options.shape.empty();
  if (has_own_shape) options.shape.assign(tensor.shape, tensor.shape + tensor.ndim);
  if (has_own_shape && options.strides.empty() && tensor.strides != nullptr)
    options.strides.assign(tensor.strides, tensor.strides + tensor.ndim);
  if (is_on_host(tensor))
    throw Refusal{ErrorCode::host_pointer, "the array is on the CPU; move it to the GPU"};
  const Argument buffer =
      buffer_of(tensor, slot_, &known_contexts.of_device(tensor.device.device_id));
  memory_ = detail::range_of(buffer);
  map_ = std::make_unique<TensorMap>(buffer, options);
} catch (const Refusal& refusal) {
  throw Error(refusal.code, "cannot make the tensor map: " + refusal.reason);
}

detail::Slot HeldTensorMap::slot_in(const detail::SignatureState& signature) const {
  detail::Slot slot = slot_;
  const auto only_loads = [](const artifacts::Entry& entry) {
    return entry.bounds.only_loads_from_maps;
  };
  slot.writable = slot.writable && !std::ranges::all_of(signature.info.entries, only_loads);
  return slot;
}

void HeldTensorMap::require_unmoved(const Argument& buffer) const {
  const detail::AddressRange now = detail::range_of(buffer);
  if (now.begin == memory_.begin && now.bytes >= memory_.bytes) return;
  throw Refusal{ErrorCode::tensor_map,
                "its array has moved or shrunk since the map was made; make the map again"};
}

}  // namespace kbuild::python
