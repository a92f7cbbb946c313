// The source of the fixtures beside it, which are never built again.
#include <kbuild/kernel.cuh>

struct Range {
  int low, high;
};
enum class Mode : short { clamp, wrap };
__constant__ float gain;
__managed__ int calls;

__global__ void __launch_bounds__(256, 2) scale(size_t n, float a, const float* x, float* y) {
  if (threadIdx.x < n) y[threadIdx.x] = a * x[threadIdx.x];
}
KBUILD_KERNEL(scale, "(n, a, x[n], y[== n]) aligned(y, 4) block(256) grid(ceil_div(n, 256))");

__global__ void __cluster_dims__(2) limit(Range range, Mode mode, bool on, void* raw) {
  calls += range.high * int(mode) * on * (raw != nullptr);
}
KBUILD_KERNEL(limit, "(range, mode, on, raw?[8]) requires(on) shared(16) grid(2) block(1)");

__global__ void report(float* out) { *out = gain * calls; }
