#include "kbuild/cublas.hpp"

#include <cublas_v2.h>

#include <algorithm>
#include <climits>

#include "artifacts/text.hpp"
#include "runtime/capture.hpp"

namespace kbuild {

using namespace detail;
using artifacts::cat;

namespace {

// What cuBLAS's manual recommends from Hopper on.
constexpr std::size_t workspace_bytes = std::size_t{32} << 20;

void check_cublas(cublasStatus_t status, std::string_view action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Error(ErrorCode::cublas,
              cat("cannot ", action, ": cuBLAS gave ", cublasGetStatusName(status), " (",
                  cublasGetStatusString(status), ')'));
}

struct Matrix {
  const char* name;
  const char* extent;
  std::int64_t elements;
  const ArgumentData& buffer;

  void* data() const { return reinterpret_cast<void*>(buffer.words[0]); }
};

void check_matrix(const Matrix& matrix, int position, StreamView stream,
                  std::vector<Fault>& faults) {
  const ArgumentData& buffer = matrix.buffer;
  std::optional<Fault> fault = ownership_fault(buffer.context, buffer.allocation, stream);
  if (buffer.kind == ArgumentData::Kind::moved_from) {
    fault = {ErrorCode::moved_from, -1, "the buffer was moved from"};
  } else if (buffer.words[1] < static_cast<std::uint64_t>(matrix.elements)) {
    fault = {ErrorCode::extent, -1,
             cat("needs ", matrix.extent, " = ", matrix.elements,
                 " elements, but the buffer holds ", buffer.words[1])};
  }
  if (fault) faults.push_back({fault->code, position, cat(matrix.name, ": ", fault->message)});
}

}  // namespace

struct Cublas::State : std::enable_shared_from_this<State> {
  explicit State(StreamView on) : stream(on), workspace(workspace_bytes, on) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (handle != nullptr)
      release_in(context_of(stream), [&](const Driver&) { cublasDestroy(handle); });
  }

  void matmul(MatmulShape shape, cudaDataType type, const Argument& a, const Argument& w,
              const Argument& c, float beta) const;

  StreamView stream;  // kept alive by the workspace
  Buffer<std::byte> workspace;
  cublasHandle_t handle = nullptr;
};

void Cublas::State::matmul(MatmulShape shape, cudaDataType type, const Argument& a,
                           const Argument& w, const Argument& c, float beta) const {
  const auto [m, n, k] = shape;
  const auto heading = [&] {
    return cat("cannot multiply with m = ", shape.m, ", n = ", shape.n, ", k = ", shape.k);
  };
  if (std::min({m, n, k}) < 0 || std::max({m, n, k}) > INT_MAX) {
    throw Error(heading(), {{ErrorCode::scalar_range, 0, cat("each size is from 0 to ", INT_MAX)}});
  }
  const Matrix matrices[] = {{"a", "m * k", m * k, Access::data(a)},
                             {"w", "n * k", n * k, Access::data(w)},
                             {"c", "m * n", m * n, Access::data(c)}};
  std::vector<Fault> faults;
  for (int i = 0; i < 3; ++i) check_matrix(matrices[i], i + 1, stream, faults);
  if (!faults.empty()) throw Error(heading(), std::move(faults));
  if (m == 0 || n == 0) return;

  const ContextScope cuda(context_of(stream));
  for (const Matrix& matrix : matrices)
    Capture::retain(stream, shared_from_this(), matrix.buffer.allocation);
  // cuBLAS is column-major, where row-major C is C^T = W * A^T.
  const float alpha = 1;
  const int stride = std::max(static_cast<int>(k), 1);
  check_cublas(
      cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, static_cast<int>(n), static_cast<int>(m),
                   static_cast<int>(k), &alpha, matrices[1].data(), type, stride,
                   matrices[0].data(), type, stride, &beta, matrices[2].data(), CUDA_R_32F,
                   static_cast<int>(n), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
      "multiply");
}

Cublas::Cublas(StreamView stream) {
  const auto state = std::make_shared<State>(stream);
  const ContextScope cuda(context_of(stream));
  check_cublas(cublasCreate(&state->handle), "start cuBLAS");
  check_cublas(cublasSetStream(state->handle, stream.native_handle()), "bind cuBLAS to the stream");
  check_cublas(cublasSetWorkspace(state->handle, state->workspace.native_handle(), workspace_bytes),
               "give cuBLAS its workspace");
  state_ = Access::share<const State>(state);
}

void Cublas::matmul(MatmulShape shape, BufferView<const BFloat16> a, BufferView<const BFloat16> w,
                    BufferView<float> c, float beta) const {
  require(state_.get(), "the cuBLAS handle").matmul(shape, CUDA_R_16BF, a, w, c, beta);
}

void Cublas::matmul(MatmulShape shape, BufferView<const Half> a, BufferView<const Half> w,
                    BufferView<float> c, float beta) const {
  require(state_.get(), "the cuBLAS handle").matmul(shape, CUDA_R_16F, a, w, c, beta);
}

cublasContext* Cublas::native_handle() const noexcept {
  return state_.get() != nullptr ? state_.get()->handle : nullptr;
}

}  // namespace kbuild
