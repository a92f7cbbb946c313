#include "arrays.hpp"

#include <deque>

#include "artifacts/canonical.hpp"
#include "artifacts/text.hpp"

namespace kbuild::python {
namespace {

using artifacts::cat;

Refusal unknown_dtype() {
  return {ErrorCode::element_type, "kbuild has no name for the array's dtype; view it as uint8"};
}

std::string dtype_name(const DLTensor& tensor) {
  switch (tensor.dtype.code) {
    case kDLInt: return cat('i', tensor.dtype.bits);
    case kDLUInt: return cat('u', tensor.dtype.bits);
    case kDLFloat: return cat('f', tensor.dtype.bits);
    case kDLBfloat: return cat("bf", tensor.dtype.bits);
    case kDLComplex: return cat("complex<f", tensor.dtype.bits / 2, '>');
    case kDLBool: return "bool";
    case kDLFloat8_e4m3fn: return "f8e4m3";
    case kDLFloat8_e5m2: return "f8e5m2";
    case kDLFloat8_e4m3fnuz: return "f8e4m3fnuz";
    case kDLFloat8_e5m2fnuz: return "f8e5m2fnuz";
    case kDLFloat8_e8m0fnu: return "f8e8m0";
    default: throw unknown_dtype();
  }
}

const Type& element_type(const DLTensor& tensor) {
  static std::array<std::array<const Type*, 5>, 16> known{};
  const std::size_t size = tensor.dtype.bits / 8;
  const auto code = static_cast<std::size_t>(tensor.dtype.code);
  if (code >= known.size() || tensor.dtype.lanes != 1 || !std::has_single_bit(size) ||
      tensor.dtype.bits % 8 != 0)
    throw unknown_dtype();
  const Type*& type = known[code][std::countr_zero(size)];
  if (type == nullptr) type = &Type::named(dtype_name(tensor), size, size);
  return *type;
}

/// A dtype, and a struct that holds just such a number.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> wrappers{{
    {"f16", "c10::Half"},
    {"bf16", "c10::BFloat16"},
    {"f8e4m3", "c10::Float8_e4m3fn"},
    {"f8e5m2", "c10::Float8_e5m2"},
    {"f8e4m3fnuz", "c10::Float8_e4m3fnuz"},
    {"f8e5m2fnuz", "c10::Float8_e5m2fnuz"},
    {"f8e8m0", "c10::Float8_e8m0fnu"},
    {"f8e8m0", "__nv_fp8_e8m0"},
    {"complex<f16>", "c10::complex<c10::Half>"},
}};

/// No framework has vectors or structs. Their lanes stand for vectors, and bytes for structs.
[[gnu::noinline]] bool stands_for(const Type& given, const Type& wanted) {
  if (std::ranges::count(wrappers, std::pair(given.name(), wanted.name())) != 0)
    return given.size() == wanted.size();
  const std::string lane = artifacts::vector_lane(wanted.name());
  if (given.name().starts_with("complex<")) {
    return given.size() == wanted.size() &&
           (wanted.name().ends_with(given.name()) || given.name() == cat("complex<", lane, '>'));
  }
  if (!lane.empty()) return given.name() == lane;
  return given.name() == "u8" && detail::NumberType::of(wanted) == nullptr && wanted.size() != 0;
}

[[gnu::cold]] Refusal not_contiguous(const DLTensor& tensor) {
  const auto list = [&](const std::int64_t* items) {
    return cat('(', artifacts::join(std::span(items, tensor.ndim), ", "), ')');
  };
  return {ErrorCode::array_layout,
          cat("the array is not contiguous: its shape is ", list(tensor.shape),
              " and its strides are ", list(tensor.strides),
              "; pass a contiguous copy, or say strided() in the contract if the kernel takes "
              "strides")};
}

/// From the first element to the last.
std::uint64_t span_of(const DLTensor& tensor, bool may_be_strided) {
  std::int64_t count = 1;
  std::int64_t last = 0;
  bool is_contiguous = true;
  bool goes_back = false;
  for (int axis = tensor.ndim; axis-- > 0; count *= tensor.shape[axis]) {
    if (tensor.shape[axis] == 0) return 0;
    if (tensor.shape[axis] == 1) continue;
    const std::int64_t stride = tensor.strides != nullptr ? tensor.strides[axis] : count;
    is_contiguous = is_contiguous && stride == count;
    goes_back = goes_back || stride < 0;
    last += stride * (tensor.shape[axis] - 1);
  }
  if (!is_contiguous && !may_be_strided) throw not_contiguous(tensor);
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
  const auto span = static_cast<std::int64_t>(span_of(tensor, true));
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

Argument buffer_of(const DLTensor& tensor, const detail::Slot& slot, bool is_real) {
  const DLDevice device = tensor.device;
  if (is_real && device.device_type != kDLCUDA && device.device_type != kDLCUDAManaged)
    throw Refusal{ErrorCode::host_pointer, "the array is on the CPU; move it to the GPU"};
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset;
  const Type* element = &element_type(tensor);
  std::uint64_t count = span_of(tensor, slot.is_strided);
  if (address == 0 && count != 0)
    throw Refusal{ErrorCode::null_pointer, "the array has a shape but no memory"};
  if (element != slot.type && stands_for(*element, *slot.type)) {
    count = count * element->size() / slot.type->size();
    element = slot.type;
  }
  return detail::foreign_buffer(address, count, *element,
                                is_real ? &known_contexts.of_device(device.device_id) : nullptr);
}

}  // namespace kbuild::python
