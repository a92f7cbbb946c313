#include <kbuild/kernel.cuh>

__global__ void divide(size_t n, const float* divisor, float* x) {
  const size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  if (i < n) x[i] /= *divisor;
}
KBUILD_KERNEL(divide, "(n, divisor[1], x[n]) block(256) grid(ceil_div(n, block.x))");
