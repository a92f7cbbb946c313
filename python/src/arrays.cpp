#include "arrays.hpp"

#include <deque>

#include "artifacts/canonical.hpp"
#include "artifacts/text.hpp"
#include "runtime/context.hpp"

namespace kbuild::python {
namespace {

using artifacts::cat;
using dlpack::Code;
using dlpack::Tensor;

std::array<const detail::Context*, 64> contexts{};

std::string dtype_name(const Tensor& tensor) {
  switch (tensor.lanes == 1 ? tensor.code : Code{UINT8_MAX}) {
    case Code::signed_integer: return cat('i', tensor.bits);
    case Code::unsigned_integer: return cat('u', tensor.bits);
    case Code::floating: return cat('f', tensor.bits);
    case Code::bfloat: return cat("bf", tensor.bits);
    case Code::complex: return cat("complex<f", tensor.bits / 2, '>');
    case Code::boolean: return "bool";
    case Code::f8e4m3: return "f8e4m3";
    case Code::f8e5m2: return "f8e5m2";
  }
  throw Refusal{ErrorCode::element_type,
                "kbuild has no name for the array's dtype; view it as uint8"};
}

const Type& element_type(const Tensor& tensor) {
  static std::array<std::array<const Type*, 5>, 16> known{};
  const std::size_t size = tensor.bits / 8;
  const auto code = static_cast<std::size_t>(tensor.code);
  if (code >= known.size() || tensor.lanes != 1 || !std::has_single_bit(size) ||
      tensor.bits % 8 != 0)
    throw Refusal{ErrorCode::element_type,
                  "kbuild has no name for the array's dtype; view it as uint8"};
  const Type*& type = known[code][std::countr_zero(size)];
  if (type == nullptr) type = &Type::named(dtype_name(tensor), size, size);
  return *type;
}

/// No framework has vectors or structs. Their lanes stand for vectors, and bytes for structs.
[[gnu::noinline]] bool stands_for(const Type& given, const Type& wanted) {
  const std::string lane = artifacts::vector_lane(wanted.name());
  if (given.name().starts_with("complex<")) {
    return given.size() == wanted.size() &&
           (wanted.name().ends_with(given.name()) || given.name() == cat("complex<", lane, '>'));
  }
  if (!lane.empty()) return given.name() == lane;
  return given.name() == "u8" && detail::NumberType::of(wanted) == nullptr && wanted.size() != 0;
}

[[gnu::cold]] Refusal not_contiguous(const Tensor& tensor) {
  const auto list = [&](const std::int64_t* items) {
    return cat('(', artifacts::join(std::span(items, tensor.rank), ", "), ')');
  };
  return {ErrorCode::array_layout,
          cat("the array is not contiguous: its shape is ", list(tensor.shape),
              " and its strides are ", list(tensor.strides),
              "; pass a contiguous copy, or say strided() in the contract if the kernel takes "
              "strides")};
}

/// From the first element to the last.
std::uint64_t span_of(const Tensor& tensor, bool may_be_strided) {
  std::int64_t count = 1;
  std::int64_t last = 0;
  bool is_contiguous = true;
  bool goes_back = false;
  for (int axis = tensor.rank; axis-- > 0; count *= tensor.shape[axis]) {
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

bool is_true(nb::handle method, nb::handle object) {
  if (!method) return false;
  const nb::object answer =
      nb::steal(PyObject_CallFunctionObjArgs(method.ptr(), object.ptr(), nullptr));
  if (!answer) throw nb::python_error();
  return answer.ptr() == Py_True;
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
  const auto attribute = [&](const char* name) {
    return nb::getattr(python_type, name, nb::handle()).release();
  };
  ArrayType made{type, nb::hasattr(python_type, "__dlpack__"), nullptr, attribute("is_neg"),
                 attribute("is_conj")};
  const nb::handle capsule = attribute("__dlpack_c_exchange_api__");
  if (capsule && PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") != 0) {
    const auto* api = static_cast<const dlpack::Exchange*>(
        PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
    while (api != nullptr && api->major != 1) api = api->older;
    if (api != nullptr && api->describe != nullptr) made.exchange = api;
  }
  return *(latest = &known.emplace_back(made));
}

void ArrayType::require_real_values(nb::handle array, const Tensor& tensor) const {
  if (is_true(is_neg, array))
    throw Refusal{ErrorCode::array_layout,
                  "the tensor is a lazily negated view, whose memory holds other values; call "
                  "resolve_neg() first"};
  if (tensor.code == Code::complex && is_true(is_conj, array))
    throw Refusal{ErrorCode::array_layout,
                  "the tensor is a lazily conjugated view, whose memory holds other values; call "
                  "resolve_conj() first"};
}

nb::handle frameworks() {
  static nb::handle module;
  if (!module) module = nb::module_::import_("kbuild._arrays").release();
  return module;
}

const Tensor& tensor_in(nb::handle capsule, bool& is_read_only) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0)
    return *static_cast<const Tensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  const auto* held = static_cast<const dlpack::VersionedTensor*>(
      PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  if (held == nullptr) throw nb::python_error();
  if (held->major != 1)
    throw Refusal{ErrorCode::unsupported, cat("the array has DLPack version ", held->major)};
  is_read_only = is_read_only || (held->flags & dlpack::VersionedTensor::read_only) != 0;
  return held->tensor;
}

const detail::Context& context_of_device(int ordinal) {
  if (ordinal < 0 || ordinal >= std::ssize(contexts)) return detail::primary_context(ordinal);
  if (contexts[ordinal] == nullptr) contexts[ordinal] = &detail::primary_context(ordinal);
  return *contexts[ordinal];
}

void forget_contexts() { contexts = {}; }

Argument buffer_of(const Tensor& tensor, const detail::Slot& slot, bool is_real) {
  using enum dlpack::DeviceType;
  if (is_real && tensor.device_type != cuda && tensor.device_type != cuda_managed)
    throw Refusal{ErrorCode::host_pointer, "the array is on the CPU; move it to the GPU"};
  detail::ArgumentData data{
      .kind = detail::ArgumentData::Kind::buffer,
      .type = &element_type(tensor),
      .words = {reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset,
                span_of(tensor, slot.is_strided)},
      .context = is_real ? &context_of_device(tensor.device) : nullptr};
  if (data.words[0] == 0 && data.words[1] != 0)
    throw Refusal{ErrorCode::null_pointer, "the array has a shape but no memory"};
  if (data.type != slot.type && stands_for(*data.type, *slot.type)) {
    data.words[1] = data.words[1] * data.type->size() / slot.type->size();
    data.type = slot.type;
  }
  return detail::Access::argument(data);
}

}  // namespace kbuild::python
