#pragma once

// E2M1 values, two to a byte with the first in the low half, and one E4M3 scale for each 16 along
// k. Scales are in tiles of 128 rows by 4 blocks; in a tile's 512 bytes, that of a row and block is
// at row % 32 * 16 + row / 32 * 4 + block.

#include <cuda_fp8.h>

#include "packs.cuh"

namespace {

__device__ int64_t tiles_of(int size, int tile) { return (int64_t{size} + tile - 1) / tile; }

// Where a row's scales begin, in a matrix's scales.
__device__ int64_t scale_offset(int64_t row, int k) {
  return row / 128 * tiles_of(k, 64) * 512 + row % 32 * 16 + row % 128 / 32 * 4;
}

__device__ float scale_value(uint32_t bits) {
  __nv_fp8_e4m3 scale;
  scale.__x = static_cast<__nv_fp8_storage_t>(bits);
  return float(scale);
}

// Decodes eight values into four pairs of bf16, each times the scale, exactly. One multiplication
// copies a value's sign to bit 15 and its other bits to 8..6, which as a bf16 is the value times
// 2^-126, subnormals included. The order of the values changes, alike for both operands.
__device__ void decode(uint32_t word, uint32_t scale, uint32_t (&pairs)[4]) {
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const uint32_t half = i < 2 ? word : word >> 8;
    const uint32_t spread =
        i % 2 == 0 ? (half & 0x000f000f) * 0x1040 : (half & 0x00f000f0) * 0x0104;
    asm("fma.rn.bf16x2 %0, %1, %2, %3;"
        : "=r"(pairs[i])
        : "r"(spread & 0x81c081c0), "r"(scale), "r"(0x80008000));
  }
}

// The scales carry 2^118, the most that leaves 448 finite, so each operand comes out 2^-8 too
// small.
constexpr float scale_bias = 0x1p118F;
constexpr float product_bias = 0x1p16F;

// What `decode` takes for each scale. The block must synchronize before it reads them.
__device__ void fill_scale_pairs(uint32_t (&pairs)[256], int threads) {
  for (int i = threadIdx.x; i < 256; i += threads)
    pairs[i] = (__float_as_uint(scale_value(i) * scale_bias) >> 16) * 0x10001;
}

// A run is 32 values along k, in four words. `scales` are those of an even run and the next.
__device__ uint32_t scale_of_word(uint32_t scales, int run, int word) {
  return __byte_perm(scales, 0, 0x4440 + run % 2 * 2 + word / 2);
}

using Words = Pack<uint32_t, 4>;

}  // namespace
