#pragma once

// The kernels that ship with kbuild; link kbuild::kernels. Each is a function of the generated
// header, such as kbuild_kernels::rows::softmax_f32. These two need some host code besides.

#include <cstddef>
#include <cstdint>

#include "kbuild/kbuild.hpp"
#include "kbuild_kernels/kernels.hpp"

namespace kbuild_kernels {

/// Queues `out[0] = the sum of x`. The bits depend only on the values and their order.
void sum(kbuild::StreamView stream, kbuild::BufferView<const float> x,
         kbuild::BufferView<float> out);

struct Fp4MatmulShape {
  std::int64_t groups = 0;
  std::int64_t matrices = 0;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;  ///< a multiple of 32
  bool broadcast_input = false;
};

struct Fp4MatmulOperands {
  kbuild::BufferView<const std::uint8_t> a;
  kbuild::BufferView<const kbuild::Float8E4M3> a_scales;
  kbuild::BufferView<const std::uint8_t> b;
  kbuild::BufferView<const kbuild::Float8E4M3> b_scales;
  kbuild::BufferView<const float> alphas;
  kbuild::BufferView<const std::int32_t> indices;
  kbuild::BufferView<kbuild::BFloat16> c;
};

/// For each group g, with e = indices[g]: `C[g] = alphas[e] * A[g] * B[e]^T`. A group whose index
/// names no matrix gets zeros.
class Fp4MatmulPlan {
 public:
  /// The exact number of elements of each operand.
  struct Sizes {
    std::size_t a, a_scales, b, b_scales, alphas, indices, c;
  };

  /// Refuses a shape that the kernel does not support, or whose sizes overflow.
  Fp4MatmulPlan(kbuild::StreamView stream, const Fp4MatmulShape& shape);

  const Sizes& sizes() const noexcept { return sizes_; }
  /// The variant chosen for the shape.
  const kbuild::Kernel& kernel() const noexcept { return kernel_; }
  /// `stream` must be the plan's.
  void execute(kbuild::StreamView stream, const Fp4MatmulOperands& operands) const;

 private:
  kbuild::StreamView stream_;
  Fp4MatmulShape shape_;
  kbuild::Kernel kernel_;
  Sizes sizes_{};
};

}  // namespace kbuild_kernels
