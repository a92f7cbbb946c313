#pragma once

#include <cstdint>
#include <vector>

#include "kbuild/argument.hpp"
#include "kbuild/launch_options.hpp"

namespace kbuild {

/// How a tensor lies in a buffer, and the box of it that one TMA copy moves. Every list has one
/// item a dimension, outermost first as in C and NumPy, and counts elements.
struct TensorMapOptions {
  /// What the elements are, where their type does not say. The packed formats lie in bytes.
  enum class Format : std::uint8_t {
    of_element,
    f32_flush_to_zero,
    tf32,
    tf32_flush_to_zero,
    u4_align8,
    u4_align16,
    u6_align16
  };
  enum class Interleave : std::uint8_t { none, bytes16, bytes32 };
  enum class Swizzle : std::uint8_t {
    none,
    bytes32,
    bytes64,
    bytes128,
    bytes128_atom32,
    bytes128_atom32_flip8,
    bytes128_atom64
  };
  enum class L2Promotion : std::uint8_t { none, bytes64, bytes128, bytes256 };

  std::vector<Size> shape{};
  std::vector<Size> strides{};  ///< those of a dense tensor, if empty
  std::vector<Size> box{};
  std::vector<Size> steps{};  ///< a copy takes every n-th element; ones, if empty
  Format format = Format::of_element;
  Interleave interleave = Interleave::none;
  Swizzle swizzle = Swizzle::none;
  L2Promotion l2_promotion = L2Promotion::none;
  bool fill_with_nan = false;  ///< what a box holds outside the tensor; otherwise zero
  bool allow_overlap = false;  ///< for strides that reach an element twice, as a broadcast does
};

/// The argument for a `CUtensorMap` parameter. It keeps its buffer's memory alive, and a launch
/// checks its stream and device as it would the buffer's.
class KBUILD_API TensorMap {
 public:
  /// Throws with every rule that the options break.
  template <class T>
  KBUILD_LOCAL TensorMap(const Buffer<T>& buffer, const TensorMapOptions& options)
      : TensorMap(Argument(buffer), options) {}
  template <class T>
  KBUILD_LOCAL TensorMap(const BufferView<T>& view, const TensorMapOptions& options)
      : TensorMap(Argument(view), options) {}
  /// For a buffer whose type is chosen at run time: see `Argument::buffer`.
  TensorMap(const Argument& buffer, const TensorMapOptions& options);

  /// A `const CUtensorMap*`, to copy into a struct or into device memory.
  const void* native_handle() const noexcept { return descriptor_; }

 private:
  friend Argument;

  alignas(128) std::uint64_t descriptor_[16] = {};
  const detail::Context* context_;
  detail::Allocation* allocation_;
  detail::Owner owner_;
};

}  // namespace kbuild
