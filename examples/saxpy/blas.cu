#include <kbuild/kernel.cuh>

__global__ void saxpy(int n, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
KBUILD_KERNEL(saxpy, "(n, a, x[n], y[n]) block(256) grid(ceil_div(n, block.x))");
