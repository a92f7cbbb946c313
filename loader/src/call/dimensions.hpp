#pragma once

// Holds arrays against the shapes in a contract, and reads from them the integers that a call has
// left out. Buffers with no shape, as in C++, need none of this: their extent says all.
//
// With `x[rows..., d], w[d]` and arrays of (2, 3, 8) and (8), `rows` is 6 and `d` is 8. A plain
// extent such as `w[d]` asks only for enough elements, unless `d` was left out. Then it must be
// exact, or the first array would silently decide how much of the others is used.

#include <memory_resource>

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

// These number a call's integers as `Expression::whole_integer` does: the inputs, then the grid.

/// The grid's named sizes that `options` lack.
void add_left_out_grid(const SignatureState& signature, const LaunchOptions* options,
                       std::pmr::vector<std::size_t>& left_out);
void set_grid_size(const SignatureState& signature, std::size_t integer, std::int64_t size,
                   LaunchOptions& options);

/// A call, as far as it tells those integers.
struct Integers {
  Inputs inputs;
  const LaunchOptions* options;
};

/// Nothing where no array tells it.
std::optional<std::int64_t> infer_dimension(const SignatureState& signature,
                                            std::span<const ShapedArray> arrays, std::size_t input);

/// The contract's shape for an input. Empty where it has none, or the integers do not tell it.
Shape stated_shape(const SignatureState& signature, std::size_t input, const Integers& integers);

/// `left_out` are the integers that were inferred, or that could not be.
std::vector<Fault> shape_faults(const SignatureState& signature,
                                std::span<const ShapedArray> arrays, const Integers& integers,
                                std::span<const std::size_t> left_out);

}  // namespace kbuild::detail
