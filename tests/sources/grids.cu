#include <kbuild/kernel.cuh>

template <int Block>
__global__ void tiled(int n) {}
KBUILD_FAMILY(tiled, "(n) block(Block) grid(ceil_div(n, block.x))", "tune(Block: 64, 128)", tiled<Block>);

// With a cap, each block has more work as n grows, so its grid does not tell its time.
template <int Most>
__global__ void capped(int n) {}
KBUILD_FAMILY(capped, "(n) block(64) grid(min(ceil_div(n, 64), Most))", "tune(Most: 10, 100000)", capped<Most>);
