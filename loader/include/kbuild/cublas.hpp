#pragma once

// Link kbuild::cublas to use this.

#include <cstdint>

#include "kbuild/buffer.hpp"
#include "kbuild/error.hpp"

struct cublasContext;

namespace kbuild {

struct MatmulShape {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
};

/// A cuBLAS handle bound to a stream, with a workspace of its own so that it works in a capture.
/// Make it before the capture begins. One thread at a time may use it.
class KBUILD_API Cublas {
 public:
  explicit Cublas(StreamView stream);

  /// Row-major `C[m,n] = A[m,k] * W[n,k]^T + beta * C`, accumulated in f32. Each buffer holds at
  /// least its matrix. `buffer.as<kbuild::Half>()` adapts a buffer of CUDA's own types.
  void matmul(MatmulShape shape, BufferView<const BFloat16> a, BufferView<const BFloat16> w,
              BufferView<float> c, float beta = 0) const;
  void matmul(MatmulShape shape, BufferView<const Half> a, BufferView<const Half> w,
              BufferView<float> c, float beta = 0) const;

  /// A `cublasHandle_t`.
  cublasContext* native_handle() const noexcept;

 private:
  struct KBUILD_LOCAL State;
  detail::Shared<const State> state_;
};

}  // namespace kbuild
