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

// The scales carry 2^7, the most that leaves 448 finite. So each operand comes out 2^-7 too small.
constexpr float scale_bias = 0x1p7F;
constexpr float product_bias = 0x1p14F;

// A run is 32 values along k, in four words, and has two scales. `scales` are those of an even run
// and the next.
__device__ __half2 scales_of_run(uint32_t scales, unsigned run) {
#if __CUDA_ARCH__ >= 890
  const auto own = static_cast<__nv_fp8x2_storage_t>(__byte_perm(scales, 0, 0x10 + run % 2 * 0x22));
  return __half2(__nv_cvt_fp8x2_to_halfraw2(own, __NV_E4M3)) * __float2half2_rn(scale_bias);
#else
  // The toolkit's conversion has a loop here. Moved up by 7, the bits are an f16 of 2^-8 the scale.
  const uint32_t own = __byte_perm(scales, 0, 0x4140 + run % 2 * 0x202);
  const uint32_t size = own & 0x007f007f;
  const uint32_t if_nan = ((size + 0x00010001) & 0x00800080) << 7;
  const uint32_t bits = (own + (own & 0x00800080)) << 7 | if_nan;
  return reinterpret_cast<const __half2&>(bits) * __float2half2_rn(0x1p8F * scale_bias);
#endif
}

// Each byte's top bit from `signs`, and its others from `sizes`. As C++ it takes two instructions.
__device__ uint32_t with_signs(uint32_t sizes, uint32_t signs) {
  uint32_t merged;
  asm("lop3.b32 %0, %1, %2, 0x80808080, 0xd8;" : "=r"(merged) : "r"(sizes), "r"(signs));
  return merged;
}

using Words = Pack<uint32_t, 4>;

// Decodes a word of a run into four pairs of f16, each times its scale, exactly. A value's sign
// goes to bit 15 and its other bits to 11..9, which as an f16 is the value times 2^-14, subnormals
// included. The order of the values changes, alike for both operands.
__device__ void decode(const Words& run, __half2 scales, int word, uint32_t (&pairs)[4]) {
  const uint32_t codes = run.items[word];
  const uint32_t bytes[] = {with_signs(codes << 1, codes << 4), with_signs(codes >> 3, codes)};
  const __half2 scale = word < 2 ? __low2half2(scales) : __high2half2(scales);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const uint32_t bits = bytes[i / 2] << i % 2 * 8 & 0x8e008e00;
    const __half2 pair = reinterpret_cast<const __half2&>(bits) * scale;
    pairs[i] = reinterpret_cast<const uint32_t&>(pair);
  }
}

}  // namespace
