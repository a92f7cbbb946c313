#include <cuda_fp16.h>

#include <kbuild/kernel.cuh>

template <class T, int D, int Block>
__global__ void attend(const T* q, T* out, int n) {
  out[threadIdx.x] = q[n * D + Block];
}
KBUILD_FAMILY(
    attend, "(q[n * D], out[n * D], n) block(Block) grid(ceil_div(n, Block))",
    "select(T: float, half; D: 64, 128) tune(Block: 64, 128, 256) where(D * Block <= 16384)",
    attend<T, D, Block>);

template <int Width>
__global__ void copy(int m, int n, const float* x, float* y) {
  y[threadIdx.x] = x[m * n + Width];
}
KBUILD_FAMILY(copy,
              "(m, n, x[m * n], y[m * n]) requires(n % Width == 0) aligned(x, 4 * Width) "
              "block(Width) grid(m)",
              "tune(Width: 4, 2, 1, 8)", copy<Width>);
