#include <cuda.h>

#include <kbuild/kernel.cuh>

constexpr int tile_rows = 8;
constexpr int tile_cols = 32;

// Each block has TMA load one tile into shared memory, and writes it out transposed. What a tile
// holds beyond the matrix's edge is never read from memory.
__global__ void transpose(const __grid_constant__ CUtensorMap in, int rows, int cols, float* out) {
  __shared__ alignas(128) float tile[tile_rows][tile_cols];
  __shared__ uint64_t arrival;
  const auto barrier = static_cast<unsigned>(__cvta_generic_to_shared(&arrival));
  const unsigned top = blockIdx.y * tile_rows;
  const unsigned left = blockIdx.x * tile_cols;
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier),
                 "n"(sizeof tile)
                 : "memory");
    // PTX lists coordinates innermost first.
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
        "[%0], [%1, {%2, %3}], [%4];" ::"r"(static_cast<unsigned>(__cvta_generic_to_shared(tile))),
        "l"(&in), "r"(left), "r"(top), "r"(barrier)
        : "memory");
  }
  __syncthreads();
  // NOLINTNEXTLINE(bugprone-infinite-loop): the asm sets it
  for (int has_arrived = 0; has_arrived == 0;) {
    asm volatile(
        "{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.b32 %0, 1, 0, p; }"
        : "=r"(has_arrived)
        : "r"(barrier)
        : "memory");
  }
  for (unsigned i = threadIdx.x; i < tile_rows * tile_cols; i += blockDim.x) {
    const size_t row = top + i % tile_rows;
    const size_t col = left + i / tile_rows;
    if (row < rows && col < cols) out[col * rows + row] = tile[i % tile_rows][i / tile_rows];
  }
}
KBUILD_KERNEL(transpose,
              "(in, rows, cols, out[rows * cols]) block(128) "
              "grid(ceil_div(cols, tile_cols), ceil_div(rows, tile_rows))");
