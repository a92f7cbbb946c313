#include "arrays.hpp"

#include <algorithm>
#include <deque>
#include <numeric>

#include "artifacts/text.hpp"

namespace kbuild::python {
namespace {

using artifacts::cat;

using detail::Order;

std::int64_t stride_of(const DLTensor& tensor, int axis) {
  if (tensor.strides != nullptr) return tensor.strides[axis];
  return std::accumulate(tensor.shape + axis + 1, tensor.shape + tensor.ndim, std::int64_t{1},
                         std::multiplies());
}

/// Whether its elements have no gaps, with the axes in this order from the outermost.
bool is_dense(const DLTensor& tensor, std::span<const int> axes) {
  std::int64_t count = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); count *= tensor.shape[*axis++]) {
    if (tensor.shape[*axis] != 1 && stride_of(tensor, *axis) != count) return false;
  }
  return true;
}

/// For an array that is not row-major, or must not be.
[[gnu::noinline]] void require_order(const DLTensor& tensor, Order order) {
  std::vector<int> axes(tensor.ndim);
  std::iota(axes.begin(), axes.end(), 0);
  if (order == Order::channels_last && axes.size() > 1)
    std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  if (order == Order::without_gaps)
    std::ranges::sort(axes, std::greater(), [&](int axis) { return stride_of(tensor, axis); });
  if (is_dense(tensor, axes)) return;
  const std::string layout = cat(
      ": its shape is (", artifacts::join(std::span(tensor.shape, tensor.ndim), ", "),
      ") and its strides are (",
      artifacts::join(axes, ", ", [&, axis = 0](int) mutable { return stride_of(tensor, axis++); }),
      "); ");
  if (order == Order::channels_last)
    throw Refusal{ErrorCode::array_layout,
                  cat("the array is not channels-last", layout, "pass a copy that is")};
  throw Refusal{ErrorCode::array_layout,
                cat("the array is not contiguous", layout, "pass a contiguous copy",
                    order == Order::row_major
                        ? ", or say strided(), elementwise() or channels_last() in the contract "
                          "if the kernel takes that"
                        : "")};
}

/// From the first element to the last.
std::uint64_t span_of(const DLTensor& tensor, Order order) {
  std::int64_t count = 1;
  std::int64_t last = 0;
  bool is_row_major = true;
  bool goes_back = false;
  for (int axis = tensor.ndim; axis-- > 0; count *= tensor.shape[axis]) {
    if (tensor.shape[axis] == 0) return 0;
    if (tensor.shape[axis] == 1) continue;
    const std::int64_t stride = tensor.strides != nullptr ? tensor.strides[axis] : count;
    is_row_major = is_row_major && stride == count;
    goes_back = goes_back || stride < 0;
    last += stride * (tensor.shape[axis] - 1);
  }
  if (is_row_major ? order == Order::channels_last : order != Order::strided)
    require_order(tensor, order);
  if (goes_back)
    throw Refusal{ErrorCode::array_layout, "the array has a negative stride; pass a copy"};
  return static_cast<std::uint64_t>(last) + 1;
}

[[noreturn]] void refuse_lazy_view(const char* change, const char* remedy) {
  throw Refusal{ErrorCode::array_layout,
                cat("the tensor is a lazily ", change,
                    " view, whose memory holds other values; call ", remedy, "() first")};
}

[[noreturn]] void refuse_lost_storage() {
  throw Refusal{ErrorCode::null_pointer,
                "the tensor has a shape, but its storage was freed or has shrunk"};
}

/// The same by way of Python, for a tensor that is not read quickly.
void require_real_values(nb::handle tensor) {
  if (nb::cast<bool>(tensor.attr("is_neg")())) refuse_lazy_view("negated", "resolve_neg");
  if (nb::cast<bool>(tensor.attr("is_conj")())) refuse_lazy_view("conjugated", "resolve_conj");
  if (!nb::cast<bool>(torch_ways().attr("fits_storage")(tensor))) refuse_lost_storage();
}

}  // namespace

const ArrayType& ArrayType::of(nb::handle object) {
  // The types and their methods are held for good, so that no address is used twice.
  static std::deque<ArrayType> known;
  static const ArrayType* latest = nullptr;
  PyTypeObject* const type = Py_TYPE(object.ptr());
  if (latest != nullptr && latest->type == type) return *latest;
  for (const ArrayType& one : known) {
    if (one.type == type) return *(latest = &one);
  }
  const nb::handle python_type = object.type().inc_ref();
  const nb::handle ways = torch_ways();
  ArrayType made{type, nb::hasattr(python_type, "__dlpack__"),
                 ways && nb::isinstance(object, ways.attr("Tensor"))};
  const nb::handle capsule =
      nb::getattr(python_type, "__dlpack_c_exchange_api__", nb::handle()).release();
  if (capsule && PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") != 0) {
    const auto* api = static_cast<const DLPackExchangeAPI*>(
        PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
    while (api != nullptr && api->header.version.major != DLPACK_MAJOR_VERSION)
      api = reinterpret_cast<const DLPackExchangeAPI*>(api->header.prev_api);
    if (api != nullptr && api->dltensor_from_py_object_no_sync != nullptr &&
        (!made.is_torch || TorchTensor::has_functions()))
      made.exchange = api;
  }
  return *(latest = &known.emplace_back(made));
}

void require_real_values(const TorchTensor& torch, const DLTensor& tensor) {
  if (torch.is_negated()) refuse_lazy_view("negated", "resolve_neg");
  if (tensor.dtype.code == kDLComplex && torch.is_conjugated())
    refuse_lazy_view("conjugated", "resolve_conj");
  const std::int64_t size = tensor.dtype.bits * tensor.dtype.lanes / 8;
  const auto span = static_cast<std::int64_t>(span_of(tensor, Order::strided));
  if (span != 0 && span * size > torch.bytes_left(size)) refuse_lost_storage();
}

nb::handle frameworks() {
  static nb::handle module;
  if (!module) module = nb::module_::import_("kbuild._arrays").release();
  return module;
}

Exported::Exported(nb::handle array, nb::handle stream) {
  if (ArrayType::of(array).is_torch) require_real_values(array);
  const nb::object exported = frameworks().attr("export")(array, stream);
  capsule = exported[0];
  is_read_only = nb::cast<bool>(exported[1]);
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0) {
    tensor = static_cast<const DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"))
                 ->dl_tensor;
    return;
  }
  const auto* held = static_cast<const DLManagedTensorVersioned*>(
      PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  if (held == nullptr) throw nb::python_error();
  if (held->version.major != DLPACK_MAJOR_VERSION)
    throw Refusal{ErrorCode::unsupported,
                  cat("the array has DLPack version ", held->version.major)};
  if ((held->flags & DLPACK_FLAG_BITMASK_IS_COPIED) != 0)
    throw Refusal{ErrorCode::array_layout,
                  "the array gives only a copy of its memory; pass an ordinary one"};
  is_read_only = is_read_only || (held->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  tensor = held->dl_tensor;
}

Argument buffer_of(const DLTensor& tensor, const detail::Slot& slot,
                   const detail::Context* context) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset;
  const Dtype& dtype = Dtype::of(tensor.dtype);
  const Type* element = dtype.type;
  std::uint64_t count = span_of(tensor, slot.order);
  if (address == 0 && count != 0)
    throw Refusal{ErrorCode::null_pointer, "the array has a shape but no memory"};
  if (element != slot.type && dtype.stands_for(*slot.type)) {
    count = count * element->size() / slot.type->size();
    element = slot.type;
  }
  return detail::foreign_buffer(address, count, *element, context);
}

}  // namespace kbuild::python
