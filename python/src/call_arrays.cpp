// How a call takes its arrays: alone, in tensor maps, in tables and in accessors.

#include "artifacts/canonical.hpp"
#include "artifacts/text.hpp"
#include "call.hpp"

namespace kbuild::python {
namespace {

using artifacts::cat;
using detail::Slot;

/// How each array of a table is taken. `table.type` is as in `const f32*`.
Slot slot_of_entries(const Slot& table) {
  std::string_view name = table.type->name().substr(0, table.type->name().size() - 1);
  const bool is_const = name.starts_with("const ");
  if (is_const) name.remove_prefix(6);
  const Dtype* wrapped = wrapped_by(name);
  const artifacts::Layout layout = artifacts::known_layout(name).value_or(
      wrapped != nullptr
          ? artifacts::Layout{wrapped->size(), static_cast<std::uint32_t>(wrapped->size())}
          : artifacts::Layout{name == "void" ? 0U : 1U, 1});
  return {.kind = table.kind,
          .takes_any_element = name == "void",
          .writable = !is_const,
          .align = layout.align,
          .type = &Type::named(name, layout.size, layout.align)};
}

/// The checks that a launch makes of an argument, but cannot make of what a table points to.
std::uint64_t entry_for(const Argument& buffer, const Slot& slot) {
  const Type& given = *detail::element_of(buffer);
  if (!slot.takes_any_element && given != *slot.type) {
    throw Refusal{ErrorCode::element_type, cat("the kernel takes arrays of ", slot.type->name(),
                                               ", but one holds ", given.name())};
  }
  const std::uintptr_t address = detail::range_of(buffer).begin;
  if (address % slot.align != 0)
    throw Refusal{ErrorCode::misaligned,
                  cat("its arrays need an alignment of ", slot.align, " bytes")};
  return address;
}

}  // namespace

[[gnu::always_inline]] inline std::optional<Argument> PythonCall::place(const Target& target,
                                                                        const Slot& slot,
                                                                        const DLTensor& tensor,
                                                                        const Argument& buffer) {
  if (target.map != nullptr) {
    target.map->require_unmoved(buffer);
    return std::nullopt;
  }
  if (target.entry != nullptr) {
    if (is_real_ && !is_on_host(tensor) &&
        tensor.device.device_id != device_.value_or(tensor.device.device_id))
      throw Refusal{ErrorCode::wrong_device,
                    cat("one of its arrays is on device ", tensor.device.device_id,
                        ", but the call is on device ", device_.value_or(0))};
    *target.entry = entry_for(buffer, slot);
    return std::nullopt;
  }
  if (!reads_shapes()) return buffer;
  const std::size_t own_bytes = tensor.dtype.bits * tensor.dtype.lanes / 8U;
  const bool has_lanes = own_bytes != slot.element_size &&
                         (slot.takes_any_element || detail::element_of(buffer) == slot.type);
  const auto rank = static_cast<std::size_t>(tensor.ndim);
  shapes_.push_back({target.input,
                     {tensor.shape, rank},
                     has_lanes ? own_bytes : 0,
                     {tensor.strides, tensor.strides != nullptr ? rank : 0}});
  return buffer;
}

[[gnu::always_inline]] inline std::optional<Argument> PythonCall::read_quickly(
    const Target& target, const Slot& slot, const ArrayType& type, nb::handle array) {
  DLTensor tensor;
  // The quick way has no flags. PyTorch has no read-only tensors, but others may.
  const bool is_quick = type.exchange != nullptr && (!slot.writable || type.is_torch);
  if (is_quick && type.exchange->dltensor_from_py_object_no_sync(array.ptr(), &tensor) != 0)
    throw nb::python_error();
  if (!is_quick || (is_real_ && tensor.device.device_type != kDLCUDA)) [[unlikely]] {
    extras().slow_arrays.push_back({target, nb::borrow(array), slot});
    return std::nullopt;
  }
  const Argument buffer = buffer_of(
      tensor, slot, is_real_ ? &known_contexts.of_device(tensor.device.device_id) : nullptr);
  if (type.is_torch) {
    const TorchTensor torch(array);
    require_real_values(torch, tensor);
    torch_arrays_.push_back({array, slot.writable, torch});
  }
  if (!device_) device_ = tensor.device.device_id;
  if (is_real_ && std::exchange(asked_, type.exchange) != type.exchange) {
    void* handle = nullptr;
    if (type.exchange->current_work_stream(tensor.device.device_type, tensor.device.device_id,
                                           &handle) != 0)
      throw nb::python_error();
    note_stream(handle, type);
  }
  return place(target, slot, tensor, buffer);
}

std::optional<Argument> PythonCall::take_array(const Target& target, const Slot& slot,
                                               const ArrayType& type, nb::handle array) {
  if (!slot.writable || !read_only_ ||
      PySet_Contains(read_only_.ptr(), callable_.paths[target.input].ptr()) != 1) [[likely]]
    return read_quickly(target, slot, type, array);
  Slot only_read = slot;
  only_read.writable = false;
  return take_array(target, only_read, type, array);
}

Argument PythonCall::take_map(std::size_t input, const HeldTensorMap& held) {
  extras().has_map = true;
  take_array({input, &held}, held.slot_in(signature_), ArrayType::of(held.array()), held.array());
  return held.map();
}

Argument PythonCall::take_table(std::size_t input, nb::handle arrays) {
  const Slot& own = signature_.slots[input];
  const Slot slot = slot_of_entries(own);
  const nb::tuple items(arrays);
  extras().kept.push_back(items);
  Table& table =
      extras_->tables.emplace_back(Table{input, static_cast<std::int64_t>(items.size())});
  table.addresses.resize(items.size());
  std::uint64_t* entry = table.addresses.data();
  for (const nb::handle item : items) {
    const ArrayType& type = ArrayType::of(item);
    if (!type.is_array) {
      throw Refusal{ErrorCode::argument_type,
                    cat("the kernel takes a list of arrays, but one item is a ",
                        nb::inst_name(item).c_str())};
    }
    take_array({input, nullptr, entry++}, slot, type, item);
  }
  if (reads_shapes()) shapes_.push_back({input, {&table.length, 1}});
  return detail::foreign_buffer(detail::ArgumentData::unknown_address, items.size(), *own.type,
                                nullptr);
}

void PythonCall::upload_tables(const StreamView& view) {
  for (Table& table : extras_->tables) {
    table.on_device = detail::upload_table(view, table.addresses);
    set(table.input,
        Argument::buffer(table.on_device.as<std::byte>(), *signature_.slots[table.input].type));
  }
}

void PythonCall::take_accessor(const Part& accessor, nb::handle array) {
  const std::size_t input = accessor.parts[0].input.value_or(0);
  Slot slot = signature_.slots[input];
  slot.order = detail::Order::strided;
  extras_->kept.push_back(nb::borrow(array));
  extras_->accessors.push_back(&accessor);
  blaming(input, [&] {
    set(input, take_array({input}, slot, ArrayType::of(array), array).value_or(nullptr));
  });
}

void PythonCall::fill_accessor(const Part& accessor) {
  const std::size_t input = accessor.parts[0].input.value_or(0);
  const std::vector<Part>& sizes = accessor.parts[1].parts;
  const std::vector<Part>& strides = accessor.parts[2].parts;
  const auto array = std::ranges::find(shapes_, input, &detail::ShapedArray::input);
  if (array == shapes_.end()) return;  // it was refused
  if (array->lane_bytes != 0)
    return refuse(input,
                  {ErrorCode::element_type, "an accessor needs an array of its own elements"});
  if (array->sizes.size() != sizes.size()) {
    return refuse(input,
                  {ErrorCode::shape,
                   cat("its shape is (", artifacts::join(array->sizes, ", "),
                       "), but the accessor has ", artifacts::counted(sizes.size(), "dimension"))});
  }
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    set(sizes[axis].input.value_or(0), array->sizes[axis]);
    set(strides[axis].input.value_or(0), array->stride(axis));
  }
}

void PythonCall::note_stream(void* handle, const ArrayType& type) {
  if (!stream_) stream_ = handle;
  if (handle != *stream_) extras().other_streams.add(handle, type.is_torch);
}

void PythonCall::read_slow_arrays() {
  PyTypeObject* asked = nullptr;
  for (const SlowArray& slow : extras_->slow_arrays) {
    if (is_real_ && std::exchange(asked, Py_TYPE(slow.array.ptr())) != Py_TYPE(slow.array.ptr()))
      blaming(slow.target.input, [&] { note_stream_of(slow.array); });
  }
  for (SlowArray& slow : extras_->slow_arrays) {
    blaming(slow.target.input, [&] {
      const nb::int_ handle(reinterpret_cast<std::uintptr_t>(stream_.value_or(nullptr)));
      const DLTensor& tensor = slow.exported.emplace(slow.array, handle).tensor;
      if (!device_ && tensor.device.device_type == kDLCUDA) device_ = tensor.device.device_id;
    });
  }
  for (const SlowArray& slow : extras_->slow_arrays) {
    if (slow.exported) blaming(slow.target.input, [&] { take_exported(slow); });
  }
}

void PythonCall::note_stream_of(nb::handle array) {
  const ArrayType& type = ArrayType::of(array);
  const nb::object known = frameworks().attr("current_stream")(array);
  if (!known.is_none()) return note_stream(reinterpret_cast<void*>(size_of(known)), type);
  DLTensor tensor;
  if (type.exchange != nullptr &&
      type.exchange->dltensor_from_py_object_no_sync(array.ptr(), &tensor) != 0)
    throw nb::python_error();
  if (type.exchange == nullptr || is_on_host(tensor)) return extras_->other_streams.add_unknown();
  void* handle = nullptr;
  if (type.exchange->current_work_stream(tensor.device.device_type, tensor.device.device_id,
                                         &handle) != 0)
    throw nb::python_error();
  note_stream(handle, type);
}

void PythonCall::take_exported(const SlowArray& slow) {
  DLTensor tensor = slow.exported->tensor;
  // Every GPU reaches managed and pinned memory, for which DLPack names no device.
  if (is_real_ && tensor.device.device_type != kDLCUDA)
    tensor.device.device_id = device_ ? *device_ : stream().device().ordinal();
  const Argument buffer = buffer_of(
      tensor, slow.slot, is_real_ ? &known_contexts.of_device(tensor.device.device_id) : nullptr);
  if (is_real_ && is_on_host(tensor)) {
    const detail::AddressRange memory = detail::range_of(buffer);
    if (!detail::reaches_host_memory(stream(), memory.begin, memory.bytes))
      throw Refusal{ErrorCode::host_pointer,
                    "the array is on the CPU; move it to the GPU, or pin it"};
    // The host may read, change or free it as soon as the call returns.
    extras_->other_streams.add_unknown();
  }
  if (slow.exported->is_read_only && slow.slot.writable) {
    throw Refusal{ErrorCode::const_buffer,
                  cat("the kernel may write to it, but the array is read-only; if it only ",
                      slow.target.map != nullptr ? "loads from this map, say read_only=True"
                                                 : "reads it, say readonly() in the contract")};
  }
  if (const auto own = place(slow.target, slow.slot, tensor, buffer)) set(slow.target.input, *own);
  if (ArrayType::of(slow.array).is_torch) torch_arrays_.push_back({slow.array, slow.slot.writable});
}

}  // namespace kbuild::python
