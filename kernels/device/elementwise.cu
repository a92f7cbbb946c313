#include "packs.cuh"

namespace {

// A thread covers this many packs, of this many elements.
constexpr int packs = 2;
constexpr int width = 4;

// `out` may be `x` or `y`. With one input, `y` is ignored.
template <int Inputs, class In, class Out, class Function>
__device__ void map(int64_t n, const In* x, const In* y, Out* out, Function function) {
  const int threads = static_cast<int>(blockDim.x);
  const int64_t first = (int64_t{blockIdx.x} * packs * threads + threadIdx.x) * width;
  Pack<In, width> xs[packs];
  Pack<In, width> ys[packs];
#pragma unroll
  for (int p = 0; p < packs; ++p) {
    xs[p] = load_pack<width>(x, first + p * threads * width, n);
    ys[p] = Inputs == 2 ? load_pack<width>(y, first + p * threads * width, n) : xs[p];
  }
#pragma unroll
  for (int p = 0; p < packs; ++p) {
    Pack<Out, width> result;
#pragma unroll
    for (int i = 0; i < width; ++i)
      result.items[i] = Out(function(float(xs[p].items[i]), float(ys[p].items[i])));
    store_pack(out, first + p * threads * width, n, result);
  }
}

}  // namespace

#define GEOMETRY " block(256) grid(ceil_div(n, block.x * packs * width))"

__global__ void add(int64_t n, const float* x, const float* y, float* out) {
  map<2>(n, x, y, out, [](float a, float b) { return a + b; });
}
KBUILD_KERNEL(add, "(n, x[n], y[n], out[n])" GEOMETRY);

__global__ void saxpy(int64_t n, float a, const float* x, float* y) {
  map<2>(n, x, y, y, [a](float xi, float yi) { return fmaf(a, xi, yi); });
}
KBUILD_KERNEL(saxpy, "(n, a, x[n], y[n])" GEOMETRY);

template <class From, class To>
__global__ void cast(int64_t n, const From* x, To* out) {
  map<1>(n, x, x, out, [](float value, float) { return value; });
}
#define CAST(name, From, To) KBUILD_KERNEL_AS(name, "(n, x[n], out[n])" GEOMETRY, cast<From, To>)
CAST(cast_f32_to_f16, float, __half);
CAST(cast_f32_to_bf16, float, __nv_bfloat16);
CAST(cast_f16_to_f32, __half, float);
CAST(cast_f16_to_bf16, __half, __nv_bfloat16);
CAST(cast_bf16_to_f32, __nv_bfloat16, float);
CAST(cast_bf16_to_f16, __nv_bfloat16, __half);
