// The source of the packs beside it, which are never built again.
#include <kbuild/kernel.cuh>

enum class Mode : short { clamp, wrap = -1 };
struct Span {
  const float* data;
  int length;
};
struct Work {
  Span spans[2];
  float* out;
  Mode mode;
  unsigned level : 3;
};
constexpr int per_thread = 4;

__global__ void join(Work work, int* __restrict__ count) { *count = work.level; }
KBUILD_KERNEL(join,
              "work.spans[1].data[work.spans[1].length] disjoint(work.out, work.spans[1].data) "
              "block(32) grid(ceil_div(work.spans[1].length, block.x * per_thread), sm_count) "
              "shared(work.level * sizeof(Span))");
