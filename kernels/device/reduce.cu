#include "packs.cuh"

// The sum of each run of 16384 elements. Every addition has a fixed place in a tree, so the bits
// depend only on the values; run it again on the sums until one is left.
__global__ void partial_sums(int64_t n, const float* x, float* sums) {
  constexpr int threads = 512;
  constexpr int packs = 8;
  const int64_t first = (int64_t{blockIdx.x} * packs * threads + threadIdx.x) * 4;
  Pack<float, 4> values[packs];
#pragma unroll
  for (int p = 0; p < packs; ++p) values[p] = load_pack<4>(x, first + p * threads * 4, n);
  float sum = 0;
#pragma unroll
  for (const auto& pack : values)
    sum += (pack.items[0] + pack.items[1]) + (pack.items[2] + pack.items[3]);
  sum = sum_block(sum);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}
KBUILD_KERNEL(partial_sums,
              "(n, x[n], sums[max(1, ceil_div(n, 16384))]) block(512) requires(block.x == 512)"
              " grid(max(1, ceil_div(n, block.x * 32)))");
