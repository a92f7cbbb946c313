#include <kbuild/kernel.cuh>

// c = a * b, all row-major. A block computes Rows x Columns of c, and walks along k in steps of
// Depth. Its threads stand in rows of 16. `Stride` is 1 in every right variant.
template <int Rows, int Columns, int Depth, int Threads, int Stride = 1>
__global__ void __launch_bounds__(Threads)
    gemm(int m, int n, int k, const float* a, const float* b, float* c) {
  constexpr int down = Rows / (Threads / 16), across = Columns / 16;
  __shared__ float a_tile[Depth][Rows + 1];
  __shared__ float b_tile[Depth][Columns];
  const int first_row = blockIdx.y * Rows, first_column = blockIdx.x * Columns;
  const int own_row = threadIdx.x / 16 * down, own_column = threadIdx.x % 16;

  float sums[down][across] = {};
  for (int step = 0; step < k; step += Depth * Stride) {
#pragma unroll
    for (int done = 0; done < Rows * Depth; done += Threads) {
      const int row = (done + threadIdx.x) / Depth, depth = threadIdx.x % Depth;
      const bool exists = first_row + row < m && step + depth < k;
      a_tile[depth][row] = exists ? a[size_t(first_row + row) * k + step + depth] : 0;
    }
#pragma unroll
    for (int done = 0; done < Columns * Depth; done += Threads) {
      const int depth = (done + threadIdx.x) / Columns, column = threadIdx.x % Columns;
      const bool exists = step + depth < k && first_column + column < n;
      b_tile[depth][column] = exists ? b[size_t(step + depth) * n + first_column + column] : 0;
    }
    __syncthreads();
#pragma unroll 4
    for (int depth = 0; depth < Depth; ++depth) {
      for (int i = 0; i < down; ++i) {
        for (int j = 0; j < across; ++j)
          sums[i][j] += a_tile[depth][own_row + i] * b_tile[depth][own_column + 16 * j];
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < down; ++i) {
#pragma unroll
    for (int j = 0; j < across; ++j) {
      const int row = first_row + own_row + i, column = first_column + own_column + 16 * j;
      if (row < m && column < n) c[size_t(row) * n + column] = sums[i][j];
    }
  }
}

#define CONTRACT                                                                                   \
  "(m, n, k, a[m * k], b[k * n], c[m * n]) block(Threads) grid(ceil_div(n, Columns), ceil_div(m, " \
  "Rows))"

KBUILD_FAMILY(gemm, CONTRACT,
              "tune(Rows: 64, 16, 32, 128; Columns: 64, 32, 128; Depth: 16, 32; Threads: 256, 128)",
              gemm<Rows, Columns, Depth, Threads>);

// One more variant, which skips most of its work. It would win every race, but tuning rejects it.
#ifdef WITH_A_MISTAKE
KBUILD_FAMILY(gemm, CONTRACT, "tune(Rows: 32; Columns: 64; Depth: 16; Threads: 256; Stride: 8)",
              gemm<Rows, Columns, Depth, Threads, Stride>);
#endif
