#include <kbuild/kernel.cuh>

#include "job.hpp"

constexpr int max_d = 64;

// A thread takes one query at a time, and rescales its sums whenever it meets a greater score.
__global__ void attend(Job job, float scale) {
  for (size_t row = blockIdx.x * blockDim.x + threadIdx.x; row < job.n;
       row += size_t{gridDim.x} * blockDim.x) {
    float sums[max_d] = {};
    float greatest = -INFINITY;
    float total = 0;
    for (size_t key = 0; key < job.n; ++key) {
      if (job.mask != nullptr && job.mask[key] == 0) continue;
      float score = 0;
      for (int i = 0; i < job.d; ++i)
        score += scale * job.q[row * job.d + i] * job.k[key * job.d + i];
      const float shrink = expf(fminf(greatest - score, 0));
      greatest = fmaxf(greatest, score);
      const float weight = expf(score - greatest);
      total = total * shrink + weight;
      for (int i = 0; i < job.d; ++i) sums[i] = sums[i] * shrink + weight * job.v[key * job.d + i];
    }
    for (int i = 0; i < job.d; ++i) job.out[row * job.d + i] = total > 0 ? sums[i] / total : 0;
  }
}
KBUILD_KERNEL(attend,
              "(job, scale) job.q[job.n * job.d] job.k[job.n * job.d] job.v[job.n * job.d] "
              "job.out[job.n * job.d] job.mask?[job.n] requires(job.d <= max_d) "
              "block(64) grid(min(ceil_div(job.n, block.x), 4 * sm_count))");
