#include "kbuild/cublas.hpp"

#include <cublas_v2.h>

#include <algorithm>
#include <climits>
#include <mutex>

#include "access.hpp"
#include "kbuild/detail/library_call.hpp"

namespace kbuild {

using namespace detail;
using std::to_string;

namespace {

// What cuBLAS's manual recommends from Hopper on.
constexpr std::size_t workspace_bytes = std::size_t{32} << 20;

void check_cublas(cublasStatus_t status, const std::string& action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Error(ErrorCode::cublas, "cannot " + action + ": cuBLAS gave " +
                                     cublasGetStatusName(status) + " (" +
                                     cublasGetStatusString(status) + ')');
}

/// cublasDestroy waits for the whole device, which ruins any capture in the process. So handles are
/// never destroyed, only used again.
class IdleHandles {
 public:
  cublasHandle_t take(Device device) {
    const std::lock_guard lock(mutex_);
    const auto idle = std::find_if(handles_.begin(), handles_.end(),
                                   [&](const auto& entry) { return entry.first == device; });
    cublasHandle_t handle = nullptr;
    if (idle == handles_.end()) {
      check_cublas(cublasCreate(&handle), "start cuBLAS");
      return handle;
    }
    handle = idle->second;
    handles_.erase(idle);
    // Its last user may have changed these through native_handle.
    cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST);
    cublasSetMathMode(handle, CUBLAS_DEFAULT_MATH);
    cublasSetAtomicsMode(handle, CUBLAS_ATOMICS_NOT_ALLOWED);
    cublasSetSmCountTarget(handle, 0);
    return handle;
  }
  void put(Device device, cublasHandle_t handle) {
    const std::lock_guard lock(mutex_);
    handles_.emplace_back(device, handle);
  }

 private:
  std::mutex mutex_;
  std::vector<std::pair<Device, cublasHandle_t>> handles_;
};

IdleHandles& idle_handles() {
  static IdleHandles& handles = *new IdleHandles;
  return handles;
}

struct Matrix {
  const char* name;
  const char* extent;
  std::int64_t elements;
  const Argument& buffer;

  void* data() const { return reinterpret_cast<void*>(Access::data(buffer).words[0]); }
};

void check_matrix(const Matrix& matrix, int position, StreamView stream,
                  std::vector<Fault>& faults) {
  const std::uint64_t held = Access::data(matrix.buffer).words[1];
  std::optional<Fault> fault = LibraryCall::fault_of(matrix.buffer, stream);
  if (!fault && held < static_cast<std::uint64_t>(matrix.elements)) {
    fault = {ErrorCode::extent, -1,
             std::string("needs ") + matrix.extent + " = " + to_string(matrix.elements) +
                 " elements, but the buffer holds " + to_string(held)};
  }
  if (fault) faults.push_back({fault->code, position, matrix.name + (": " + fault->message)});
}

}  // namespace

struct Cublas::State {
  explicit State(StreamView on) : stream(on), workspace(workspace_bytes, on) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (handle != nullptr) idle_handles().put(stream.device(), handle);
  }

  static void matmul(const State* self, MatmulShape shape, cudaDataType type, const Argument& a,
                     const Argument& w, const Argument& c, float beta);

  StreamView stream;  // kept alive by the workspace
  Buffer<std::byte> workspace;
  cublasHandle_t handle = nullptr;
};

void Cublas::State::matmul(const State* self, MatmulShape shape, cudaDataType type,
                           const Argument& a, const Argument& w, const Argument& c, float beta) {
  if (self == nullptr) {
    throw Error(ErrorCode::moved_from,
                "the cuBLAS handle was moved from; use the object that now holds it");
  }
  const State& state = *self;
  const auto [m, n, k] = shape;
  const auto heading = [&] {
    return "cannot multiply with m = " + to_string(shape.m) + ", n = " + to_string(shape.n) +
           ", k = " + to_string(shape.k);
  };
  if (std::min({m, n, k}) < 0 || std::max({m, n, k}) > INT_MAX) {
    throw Error(heading(),
                {{ErrorCode::scalar_range, 0, "each size is from 0 to " + to_string(INT_MAX)}});
  }
  const Matrix matrices[] = {
      {"a", "m * k", m * k, a}, {"w", "n * k", n * k, w}, {"c", "m * n", m * n, c}};
  std::vector<Fault> faults;
  for (int i = 0; i < 3; ++i) check_matrix(matrices[i], i + 1, state.stream, faults);
  if (LibraryCall::fault_of(state.workspace, state.stream)) {
    faults.push_back(
        {ErrorCode::wrong_stream, -1,
         "the handle is bound to another thread's default stream; make one for this thread"});
  }
  if (!faults.empty()) throw Error(heading(), std::move(faults));
  if (m == 0 || n == 0) return;

  const LibraryCall call(state.stream);
  call.use_workspace(state.workspace);
  for (const Matrix& matrix : matrices) call.use_operand(matrix.buffer);
  // cuBLAS is column-major, where row-major C is C^T = W * A^T.
  const float alpha = 1;
  const int stride = std::max(static_cast<int>(k), 1);
  check_cublas(
      cublasGemmEx(state.handle, CUBLAS_OP_T, CUBLAS_OP_N, static_cast<int>(n), static_cast<int>(m),
                   static_cast<int>(k), &alpha, matrices[1].data(), type, stride,
                   matrices[0].data(), type, stride, &beta, matrices[2].data(), CUDA_R_32F,
                   static_cast<int>(n), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
      "multiply");
}

Cublas::Cublas(StreamView stream) {
  const auto state = std::make_shared<State>(stream);
  const LibraryCall call(stream);
  state->handle = idle_handles().take(stream.device());
  check_cublas(cublasSetStream(state->handle, stream.native_handle()), "bind cuBLAS to the stream");
  check_cublas(cublasSetWorkspace(state->handle, state->workspace.native_handle(), workspace_bytes),
               "give cuBLAS its workspace");
  state_ = Access::share<const State>(state);
}

void Cublas::matmul(MatmulShape shape, BufferView<const BFloat16> a, BufferView<const BFloat16> w,
                    BufferView<float> c, float beta) const {
  State::matmul(state_.get(), shape, CUDA_R_16BF, a, w, c, beta);
}

void Cublas::matmul(MatmulShape shape, BufferView<const Half> a, BufferView<const Half> w,
                    BufferView<float> c, float beta) const {
  State::matmul(state_.get(), shape, CUDA_R_16F, a, w, c, beta);
}

cublasContext* Cublas::native_handle() const noexcept {
  return state_.get() != nullptr ? state_.get()->handle : nullptr;
}

}  // namespace kbuild
