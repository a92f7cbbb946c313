// An RMS norm and the SiLU activation, forward and backward.

#include <kbuild/kernel.cuh>

constexpr int threads = 64;

template <class T>
__device__ T sum_over_block(T value) {
  __shared__ T parts[threads];
  parts[threadIdx.x] = value;
  for (unsigned half = threads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) parts[threadIdx.x] += parts[threadIdx.x + half];
  }
  __syncthreads();
  const T sum = parts[0];
  __syncthreads();
  return sum;
}

template <class T>
__device__ T scale_of_row(const T* row, int d, T eps) {
  T squares = 0;
  for (int i = static_cast<int>(threadIdx.x); i < d; i += threads) squares += row[i] * row[i];
  return 1 / sqrt(sum_over_block(squares) / d + eps);
}

template <class T>
__global__ void rms_norm(const T* x, const T* w, T* y, int /*rows*/, int d, T eps) {
  const size_t row = size_t{blockIdx.x} * d;
  const T scale = scale_of_row(x + row, d, eps);
  for (int i = static_cast<int>(threadIdx.x); i < d; i += threads)
    y[row + i] = x[row + i] * scale * w[i];
}
KBUILD_FAMILY(norm,
              "(x[rows..., d], w[d], y[rows..., d], rows, d, eps) output(y) "
              "block(threads) grid(rows) requires(block.x == threads)",
              "select(T: float, double)", rms_norm<T>);

template <class T>
__global__ void rms_norm_back(const T* grad_y, const T* x, const T* w, T* grad_x, T* grad_w,
                              int /*rows*/, int d, T eps) {
  const size_t row = size_t{blockIdx.x} * d;
  const T scale = scale_of_row(x + row, d, eps);
  T along_x = 0;
  for (int i = static_cast<int>(threadIdx.x); i < d; i += threads)
    along_x += grad_y[row + i] * w[i] * x[row + i];
  along_x = sum_over_block(along_x) * scale * scale / d;
  for (int i = static_cast<int>(threadIdx.x); i < d; i += threads) {
    grad_x[row + i] = scale * (grad_y[row + i] * w[i] - x[row + i] * along_x);
    atomicAdd(&grad_w[i], grad_y[row + i] * x[row + i] * scale);
  }
}
KBUILD_FAMILY(norm_back,
              "(grad_y[rows..., d], x[rows..., d], w[d], grad_x[rows..., d], grad_w[d], rows, d, "
              "eps) output(grad_x) zeroed(grad_w) "
              "block(threads) grid(rows) requires(block.x == threads)",
              "select(T: float, double)", rms_norm_back<T>);

template <class T>
__global__ void activate(const T* x, T* y, size_t n) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] / (1 + exp(-x[i]));
}
KBUILD_FAMILY(silu,
              "(x[n], y[n], n) output(y) elementwise(x, y) block(256) grid(ceil_div(n, block.x))",
              "select(T: float, double)", activate<T>);

template <class T>
__global__ void activate_back(const T* grad_y, const T* x, T* grad_x, size_t n) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const T sigmoid = 1 / (1 + exp(-x[i]));
  grad_x[i] = grad_y[i] * sigmoid * (1 + x[i] * (1 - sigmoid));
}
KBUILD_FAMILY(silu_back,
              "(grad_y[n], x[n], grad_x[n], n) output(grad_x) elementwise(grad_y, x, grad_x) "
              "block(256) grid(ceil_div(n, block.x))",
              "select(T: float, double)", activate_back<T>);
