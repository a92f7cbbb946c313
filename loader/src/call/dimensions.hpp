#pragma once

// Holds arrays against the shapes in a contract, and reads from them the integers that a call has
// left out. Buffers with no shape, as in C++, need none of this: their extent says all.
//
// With `x[rows..., d], w[d]` and arrays of (2, 3, 8) and (8), `rows` is 6 and `d` is 8. A plain
// extent such as `w[d]` asks only for enough elements, unless `d` was left out. Then it must be
// exact, or the first array would silently decide how much of the others is used.

#include "call/arguments.hpp"
#include "check/call.hpp"
#include "kbuild/tensor.hpp"

namespace kbuild::detail {

struct ShapedArray {
  std::size_t input;
  std::span<const std::int64_t> sizes;
  /// The bytes of its own elements, where those only stand for the kernel's, as floats for a
  /// `float4`. Its innermost dimension is then counted in the kernel's. Otherwise 0.
  std::size_t lane_bytes = 0;
  std::span<const std::int64_t> strides{};  ///< may be empty where it is row-major

  std::int64_t stride(std::size_t axis) const;
};

/// Nothing where no array tells it.
std::optional<std::int64_t> infer_dimension(const SignatureState& signature,
                                            std::span<const ShapedArray> arrays, std::size_t input);

/// The contract's shape for an input. Empty where it has none, or the integers do not tell it.
Shape stated_shape(const SignatureState& signature, std::size_t input, const Inputs& inputs);

/// `left_out` are the integers of `inputs` that were inferred, or that could not be.
std::vector<Fault> shape_faults(const SignatureState& signature,
                                std::span<const ShapedArray> arrays, const Inputs& inputs,
                                std::span<const std::size_t> left_out);

}  // namespace kbuild::detail
