#include <kbuild/kernel.cuh>

__global__ void saxpy(int n, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
KBUILD_KERNEL(saxpy, "(n, a, x[n], y[n]) block(256) grid(ceil_div(n, block.x))");

namespace grid {
struct Cell {
  double weight;
  int tag;
};
__global__ void __launch_bounds__(128)
    weigh(Cell cell, const Cell* cells, int rows, int, void* raw, double* out) {
  *out = cell.weight + (cells != nullptr && raw != nullptr ? cells[rows - 1].weight : 0);
}
KBUILD_KERNEL(weigh,
              "(cell, cells?[== rows * cols], rows, cols, raw[64 / cols], out[1])"
              " aligned(raw, 16) requires(rows != 13) grid(rows) block(32) shared(4 * cols)");
}  // namespace grid

template <class T, int Step>
__global__ void ramp(size_t n, T* out) {
  if (threadIdx.x < n) out[threadIdx.x] = T(threadIdx.x * Step);
}
#define RAMP(name, T) KBUILD_KERNEL_AS(name, "(n, out[n]) grid(1) block(max(n, 1))", ramp<T, 3>)
RAMP(ramp_f64, double);
RAMP(ramps::bytes, unsigned char);

__global__ void clear(int* out) { *out = 0; }
__global__ void clear(bool flag, float* out) { *out = flag; }
KBUILD_KERNEL_AS(delete, "(new, class[1]) grid(1) block(1)",
                 static_cast<void (*)(bool, float*)>(clear));

__global__ void off_by_one(int n, float* out) {
  if (threadIdx.x <= n) out[threadIdx.x] = 1;
}
KBUILD_KERNEL(off_by_one, "(n, out[n]) grid(1) block(256)");

__global__ void skips_last(int n, float* out) {
  if (threadIdx.x + 1 < n) out[threadIdx.x] = 1;
}
KBUILD_KERNEL(skips_last, "(n, out[n]) grid(1) block(256)");

__global__ void atomic_sum(int n, const float* x, float* sum) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(sum, x[i]);
}
KBUILD_KERNEL(atomic_sum, "(n, x[n], sum[1]) block(256) grid(ceil_div(n, block.x))");
