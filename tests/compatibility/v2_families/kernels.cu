// The source of tuned.kpack and kernels.tuning, which are never built again.
#include <kbuild/kernel.cuh>

template <class T, int Step, int Block>
__global__ void fill(int n, T* out) {
  const int i = blockIdx.x * Block + threadIdx.x;
  if (i < n) out[i] = i * Step;
}
KBUILD_FAMILY(fill, "(n, out[n]) block(Block) grid(ceil_div(n, Block))",
              "select(T: float, int; Step: 1, 2) tune(Block: 32, 64, 128)", fill<T, Step, Block>);
