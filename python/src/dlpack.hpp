#pragma once

// The part of the DLPack standard (version 1.3) that a consumer reads.

#include <cstdint>

namespace kbuild::python::dlpack {

enum class DeviceType : std::int32_t { cpu = 1, cuda = 2, cuda_managed = 13 };
enum class Code : std::uint8_t {
  signed_integer = 0,
  unsigned_integer = 1,
  floating = 2,
  bfloat = 4,
  complex = 5,
  boolean = 6,
  f8e4m3 = 10,
  f8e4m3fnuz = 11,
  f8e5m2 = 12,
  f8e5m2fnuz = 13,
  f8e8m0 = 14
};

struct Tensor {
  void* data;
  DeviceType device_type;
  std::int32_t device;
  std::int32_t rank;
  Code code;
  std::uint8_t bits;
  std::uint16_t lanes;
  const std::int64_t* shape;
  const std::int64_t* strides;  ///< in elements; null where it is contiguous
  std::uint64_t byte_offset;
};

/// What a capsule named "dltensor_versioned" holds. One named "dltensor" begins with its `Tensor`.
struct VersionedTensor {
  static constexpr std::uint64_t read_only = 1, is_copy = 2;

  std::uint32_t major, minor;
  void* owner;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  Tensor tensor;
};

/// What a type's `__dlpack_c_exchange_api__` holds. Its calls give 0, or set a Python error.
struct Exchange {
  std::uint32_t major, minor;
  const Exchange* older;
  void* calls_that_take_ownership[3];
  int (*describe)(void* object, Tensor* out);  ///< may be null
  int (*current_stream)(DeviceType type, std::int32_t device, void** out);
};

}  // namespace kbuild::python::dlpack
