#include "dtypes.hpp"

#include <algorithm>

#include "artifacts/canonical.hpp"
#include "artifacts/text.hpp"

namespace kbuild::python {
namespace {

constexpr std::string_view packed_fp4 = "float4_e2m1fn_x2";

Dtype make_dtype(std::string_view name, std::string_view own_name, DLDataTypeCode code,
                 std::uint8_t bits, std::uint16_t lanes = 1) {
  const std::size_t size = bits * lanes / 8U;
  return {name, {static_cast<std::uint8_t>(code), bits, lanes}, &Type::named(own_name, size, size)};
}

[[noreturn]] void refuse_dtype() {
  throw Refusal{ErrorCode::element_type,
                "kbuild has no name for the array's dtype; view it as uint8"};
}

}  // namespace

std::span<const Dtype> Dtype::all() {
  // The commonest come first. uint8 stands for any struct, and so is last.
  static const std::array dtypes{
      make_dtype("float32", "f32", kDLFloat, 32),
      make_dtype("bfloat16", "bf16", kDLBfloat, 16),
      make_dtype("float16", "f16", kDLFloat, 16),
      make_dtype("int32", "i32", kDLInt, 32),
      make_dtype("int64", "i64", kDLInt, 64),
      make_dtype("float64", "f64", kDLFloat, 64),
      make_dtype("int8", "i8", kDLInt, 8),
      make_dtype("int16", "i16", kDLInt, 16),
      make_dtype("uint16", "u16", kDLUInt, 16),
      make_dtype("uint32", "u32", kDLUInt, 32),
      make_dtype("uint64", "u64", kDLUInt, 64),
      make_dtype("bool", "bool", kDLBool, 8),
      make_dtype("complex32", "complex<f16>", kDLComplex, 32),
      make_dtype("complex64", "complex<f32>", kDLComplex, 64),
      make_dtype("complex128", "complex<f64>", kDLComplex, 128),
      make_dtype("float8_e4m3fn", "f8e4m3", kDLFloat8_e4m3fn, 8),
      make_dtype("float8_e5m2", "f8e5m2", kDLFloat8_e5m2, 8),
      make_dtype("float8_e4m3fnuz", "f8e4m3fnuz", kDLFloat8_e4m3fnuz, 8),
      make_dtype("float8_e5m2fnuz", "f8e5m2fnuz", kDLFloat8_e5m2fnuz, 8),
      make_dtype("float8_e8m0fnu", "f8e8m0", kDLFloat8_e8m0fnu, 8),
      make_dtype(packed_fp4, "f4e2m1x2", kDLFloat4_e2m1fn, 4, 2),
      make_dtype("uint8", "u8", kDLUInt, 8),
  };
  return dtypes;
}

const Dtype& Dtype::of(DLDataType code) {
  for (const Dtype& known : all()) {
    if (known.code.code == code.code && known.code.bits == code.bits &&
        known.code.lanes == code.lanes)
      return known;
  }
  refuse_dtype();
}

const Dtype& Dtype::named(std::string_view name) {
  const auto found = std::ranges::find(all(), name, &Dtype::name);
  if (found == all().end()) refuse_dtype();
  return *found;
}

const Dtype& Dtype::holding(const Type& element) {
  if (element.name().starts_with("__nv_fp4x")) return named(packed_fp4);
  for (const Dtype& known : all()) {
    if (known.type->name() == element.name()) return known;
  }
  for (const Dtype& known : all()) {
    if (known.stands_for(element)) return known;
  }
  return all().back();
}

[[gnu::noinline]] bool Dtype::stands_for(const Type& wanted) const {
  if (wrapped_by(wanted.name()) == this) return size() == wanted.size();
  const std::string lane = artifacts::vector_lane(wanted.name());
  if (code.code == kDLComplex) {
    return size() == wanted.size() && (wanted.name().ends_with(type->name()) ||
                                       type->name() == artifacts::cat("complex<", lane, '>'));
  }
  // Kernels take pairs of FP4 as CUDA's own types, or as unsigned words that they take apart.
  if (name == packed_fp4) {
    const auto kind = artifacts::kind_of(lane.empty() ? wanted.name() : lane);
    return kind == artifacts::ParamKind::unsigned_integer || wanted.name().starts_with("__nv_fp4x");
  }
  if (!lane.empty()) return type->name() == lane;
  return name == "uint8" && detail::NumberType::of(wanted) == nullptr && wanted.size() != 0;
}

const Dtype* wrapped_by(std::string_view type) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 10> wrappers{{
      {"c10::Half", "float16"},
      {"c10::BFloat16", "bfloat16"},
      {"c10::Float8_e4m3fn", "float8_e4m3fn"},
      {"c10::Float8_e5m2", "float8_e5m2"},
      {"c10::Float8_e4m3fnuz", "float8_e4m3fnuz"},
      {"c10::Float8_e5m2fnuz", "float8_e5m2fnuz"},
      {"c10::Float8_e8m0fnu", "float8_e8m0fnu"},
      {"c10::Float4_e2m1fn_x2", packed_fp4},
      {"c10::complex<c10::Half>", "complex32"},
      {"__nv_fp8_e8m0", "float8_e8m0fnu"},
  }};
  for (const auto& [wrapper, dtype] : wrappers) {
    if (wrapper == type) return &Dtype::named(dtype);
  }
  return nullptr;
}

}  // namespace kbuild::python
