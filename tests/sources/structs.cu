#include <cuda.h>

#include <kbuild/kernel.cuh>

#include "structs.hpp"

namespace shapes {

constexpr int tile = 4;

__global__ void run(Job job) {
  for (int i = 0; i < job.size.rows * job.size.cols; ++i) job.out[i] = job.gain * job.in[i];
}
KBUILD_KERNEL(run,
              "(job) job.in[job.size.rows * job.size.cols] job.out[job.size.rows * job.size.cols] "
              "job.mask?[job.steps[1]] disjoint(job.in, job.out) requires(job.shift > -9) "
              "block(32) grid(ceil_div(job.size.rows, block.x * tile), sm_count) "
              "shared(block.x * sizeof(float) + job.low)");

__global__ void walk(const Node* nodes, float* out) { *out = nodes->value; }

}  // namespace shapes

__global__ void copy(int n, const float* __restrict__ from, float* __restrict__ to) {
  for (int i = 0; i < n; ++i) to[i] = from[i];
}
KBUILD_KERNEL(copy, "(n, from[n], to[n]) block(min(n, 64)) grid(ceil_div(n, block.x))");

__global__ void mapped(const __grid_constant__ CUtensorMap map, const char** out) {
  *out = reinterpret_cast<const char*>(&map);
}
KBUILD_KERNEL(mapped, "(map, out?) grid(1) block(1)");
