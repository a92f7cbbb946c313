#include "fp4_format.cuh"

namespace {

__device__ void mma(float (&sums)[4], const uint32_t* upper, const uint32_t* lower,
                    const uint32_t* columns) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(upper[0]), "r"(lower[0]), "r"(upper[1]), "r"(lower[1]), "r"(columns[0]),
        "r"(columns[1]));
}

// Weights are read once, so they stay out of L1, where the input is.
__device__ Words stream_in(const uint8_t* address) {
  Words words;
  asm volatile("ld.global.nc.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.items[0]), "=r"(words.items[1]), "=r"(words.items[2]),
                 "=r"(words.items[3])
               : "l"(address));
  return words;
}

// What a thread needs for 32 values along k.
template <int Tiles>
struct Slice {
  Words b[4];
  Words b_scales;
  Words a[Tiles];
  uint32_t a_scales[Tiles];
};

}  // namespace

// A block computes 32 rows of B against 8 * Tiles rows of A, and its warps share out k. B is the
// tensor cores' larger operand, so a single row of A wastes little. A thread's four rows of B lie
// 32 apart, which makes their scales one load. `Resident` blocks must fit a multiprocessor.
template <int Tiles, int Warps, int Resident>
__global__ void __launch_bounds__(32 * Warps, Resident)
    grouped_matmul(int /*groups*/, int matrices, int m, int n, int k, bool broadcast_input,
                   const uint8_t* a, const __nv_fp8_e4m3* a_scales, const uint8_t* b,
                   const __nv_fp8_e4m3* b_scales, const float* alphas, const int* indices,
                   __nv_bfloat16* c) {
  __shared__ float partial[Warps][8 * Tiles][33];

  const auto m_blocks = static_cast<unsigned>(tiles_of(m, 8 * Tiles));
  const auto n_blocks = static_cast<unsigned>(4 * tiles_of(n, 128));
  const unsigned group = blockIdx.x / m_blocks / n_blocks;
  const unsigned n_block = blockIdx.x / m_blocks % n_blocks;
  const unsigned first_m = blockIdx.x % m_blocks * 8 * Tiles;
  const unsigned first_n = n_block / 4 * 128 + n_block % 4 * 8;
  const int warp = threadIdx.x / 32;
  const int row = threadIdx.x % 32 / 4;
  const int quarter = threadIdx.x % 4;
  const int matrix = indices[group];
  const bool has_matrix = matrix >= 0 && matrix < matrices;

  // It is needed only at the end, when nothing would hide the wait for it.
  if (has_matrix) asm("prefetch.global.L2 [%0];" ::"l"(alphas + matrix));

  // Rows past the end are zeros for B, and the last one for A. Their results are dropped.
  const int64_t input = broadcast_input ? 0 : group;
  const int64_t row_bytes = k / 2;
  const int first_run = 4 * warp + quarter;  // of 32 values
  const uint8_t* b_run = b + (int64_t{matrix} * n + first_n + row) * row_bytes + first_run * 16;
  const auto* b_run_scales = reinterpret_cast<const uint8_t*>(b_scales) + first_run / 2 * 512 +
                             scale_offset(matrix * tiles_of(n, 128) * 128 + first_n + row, k);
  const uint8_t* a_runs[Tiles];
  const __nv_fp8_e4m3* a_run_scales[Tiles];
#pragma unroll
  for (int t = 0; t < Tiles; ++t) {
    const unsigned a_row = min(first_m + 8 * t + row, m - 1U);
    a_runs[t] = a + (input * m + a_row) * row_bytes + first_run * 16;
    a_run_scales[t] =
        a_scales + scale_offset(input * tiles_of(m, 128) * 128 + a_row, k) + first_run / 2 * 512;
  }

  float sums[Tiles][2][4] = {};
  for (int runs_left = (has_matrix ? k / 32 : 0) - 4 * warp; runs_left > 0;
       runs_left -= 4 * Warps) {
    Slice<Tiles> slice = {};
    if (quarter < runs_left) {
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        if (first_n + row + 32 * j < static_cast<unsigned>(n))
          slice.b[j] = stream_in(b_run + 32 * j * row_bytes);
      }
      slice.b_scales = stream_in(b_run_scales);
      b_run += 64 * Warps;
      b_run_scales += 1024 * Warps;
#pragma unroll
      for (int t = 0; t < Tiles; ++t) {
        slice.a[t] = *reinterpret_cast<const Words*>(a_runs[t]);
        slice.a_scales[t] = *reinterpret_cast<const uint32_t*>(a_run_scales[t]);
        a_runs[t] += 64 * Warps;
        a_run_scales[t] += 1024 * Warps;
      }
    }
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      uint32_t weights[4][4];
#pragma unroll
      for (int j = 0; j < 4; ++j)
        decode(slice.b[j], scales_of_run(slice.b_scales.items[j], quarter), word, weights[j]);
#pragma unroll
      for (int t = 0; t < Tiles; ++t) {
        uint32_t inputs[4];
        decode(slice.a[t], scales_of_run(slice.a_scales[t], quarter), word, inputs);
#pragma unroll
        for (int half = 0; half < 4; half += 2) {
          mma(sums[t][0], weights[0] + half, weights[1] + half, inputs + half);
          mma(sums[t][1], weights[2] + half, weights[3] + half, inputs + half);
        }
      }
    }
  }

#pragma unroll
  for (int t = 0; t < Tiles; ++t) {
#pragma unroll
    for (int i = 0; i < 8; ++i)
      partial[warp][8 * t + 2 * quarter + i % 2][8 * (i / 2) + row] = sums[t][i / 4][i % 4];
  }
  __syncthreads();
  const float alpha = has_matrix ? alphas[matrix] : 0;
  for (int i = threadIdx.x; i < 8 * Tiles * 32; i += 32 * Warps) {
    const unsigned out_m = first_m + i / 32;
    const unsigned out_n = first_n + i % 32 / 8 * 32 + i % 8;
    float sum = 0;
#pragma unroll
    for (int w = 0; w < Warps; ++w) sum += partial[w][i / 32][i % 32];
    if (out_m < static_cast<unsigned>(m) && out_n < static_cast<unsigned>(n)) {
      c[(int64_t{group} * m + out_m) * n + out_n] = __nv_bfloat16(sum * product_bias * alpha);
    }
  }
}

#define OPERANDS                                                                             \
  "(groups, matrices, m, n, k, broadcast_input,"                                             \
  " a[== (broadcast_input ? 1 : groups) * m * k / 2],"                                       \
  " a_scales[== (broadcast_input ? 1 : groups) * ceil_div(m, 128) * ceil_div(k, 64) * 512]," \
  " b[== matrices * n * k / 2],"                                                             \
  " b_scales[== matrices * ceil_div(n, 128) * ceil_div(k, 64) * 512],"                       \
  " alphas[== matrices], indices[== groups], c[== groups * m * n])"                          \
  " requires(k % 32 == 0) requires(min(min(groups, matrices), min(m, min(n, k))) >= 0)"      \
  " aligned(a, 16) aligned(a_scales, 4) aligned(b, 16) aligned(b_scales, 16)"
#define PORTABLE                                       \
  OPERANDS                                             \
  " block(32 * Warps) requires(block.x == 32 * Warps)" \
  " grid(groups * 4 * ceil_div(n, 128) * ceil_div(m, 8 * Tiles))"

KBUILD_KERNEL_AS(grouped_matmul_m8, PORTABLE, grouped_matmul<1, 4, 8>);
KBUILD_KERNEL_AS(grouped_matmul_m32, PORTABLE, grouped_matmul<4, 4, 1>);
KBUILD_KERNEL_AS(grouped_matmul_m64, PORTABLE, grouped_matmul<8, 4, 1>);

KBUILD_FAMILY(
    grouped_matmul, PORTABLE,
    "tune(Tiles: 1, 2, 4, 8; Warps: 4; Resident: 8, 1) where(Resident == 1 || Tiles == 1)",
    grouped_matmul<Tiles, Warps, Resident>);

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "fp4_hopper.cuh"

KBUILD_FAMILY(grouped_matmul,
              OPERANDS
              " block(128 * (Groups + 1)) requires(block.x == 128 * (Groups + 1))"
              " grid(groups * ceil_div(n, 64 * Groups) * ceil_div(m, Rows))"
              " shared(sizeof(HopperShared<HopperShape<Rows, Groups>>))",
              "tune(Rows: 16, 32, 64, 128; Groups: 1, 2, 4)", grouped_matmul_hopper<Rows, Groups>);
#endif

namespace {

// To nearest, ties to even, saturating at 6.
__device__ uint32_t to_e2m1(float value) {
  const float size = fabsf(value);
  const uint32_t code = (size > 0.25F) + (size >= 0.75F) + (size > 1.25F) + (size >= 1.75F) +
                        (size > 2.5F) + (size >= 3.5F) + (size > 5.0F);
  return code | (value < 0 ? 8 : 0);
}

}  // namespace

// Quantizes `multiplier * x`, a thread to each block of 16. The padding of the scales is zeroed.
template <class T>
__global__ void quantize(int matrices, int rows, int k, float multiplier, const T* x,
                         uint8_t* values, __nv_fp8_e4m3* scales) {
  const int64_t blocks = 4 * tiles_of(k, 64);
  const int64_t padded_rows = 128 * tiles_of(rows, 128);
  const int64_t index = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const int64_t block = index % blocks;
  const int64_t row = index / blocks % padded_rows;
  const int64_t matrix = index / blocks / padded_rows;
  if (matrix >= matrices) return;

  __nv_fp8_e4m3 scale(0.0F);
  if (row < rows && 16 * block < k) {
    const int64_t first = (matrix * rows + row) * k + 16 * block;
    const Pack<T, 16> given = load_pack<16>(x, first, first + 16);
    float greatest = 0;
#pragma unroll
    for (const T item : given.items) greatest = fmaxf(greatest, fabsf(float(item) * multiplier));
    scale = __nv_fp8_e4m3(greatest / 6);
    const float step = float(scale);
    Pack<uint8_t, 8> codes = {};
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      if (step != 0)
        codes.items[i / 2] |= to_e2m1(float(given.items[i]) * multiplier / step) << i % 2 * 4;
    }
    store_pack(values, first / 2, first / 2 + 8, codes);
  }
  scales[scale_offset(matrix * padded_rows + row, k) + block / 4 * 512 + block % 4] = scale;
}

#define QUANTIZE(name, T)                                                                 \
  KBUILD_KERNEL_AS(                                                                       \
      name,                                                                               \
      "(matrices, rows, k, multiplier, x[== matrices * rows * k], values[== "             \
      "matrices * rows * k / 2],"                                                         \
      " scales[== matrices * ceil_div(rows, 128) * ceil_div(k, 64) * 512])"               \
      " requires(k % 16 == 0) requires(min(matrices, min(rows, k)) >= 0)"                 \
      " block(256)"                                                                       \
      " grid(ceil_div(matrices * ceil_div(rows, 128) * ceil_div(k, 64) * 512, block.x))", \
      quantize<T>)

QUANTIZE(quantize_f32, float);
QUANTIZE(quantize_bf16, __nv_bfloat16);
