#include <assert.h>
#include <float.h>
#include <math.h>
#include <stdio.h>

#include <cmath>
#include <cstdint>

__managed__ int visits;
__device__ float table[4] = {1, 2, 3, 4};
__device__ float* cursor = table + 2;

__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__global__ void visit() { atomicAdd(&visits, 1); }
__global__ void count_visits(int* out) { *out = visits; }
__global__ void write_table(float value) { table[2] = value; }
__global__ void read_cursor(float* out) { *out = *cursor; }
__global__ void recurse(const float* x, float* out) {
  out[threadIdx.x] = fibonacci(int(fabsf(x[threadIdx.x])) % 12);
}
__global__ void greet(std::int64_t n) { printf("hello %lld\n", static_cast<long long>(n)); }
__global__ void insist(int n) { assert(n > 0); }
__global__ void mathematics(const float* x, float* out) {
  const float v = x[threadIdx.x];
  out[threadIdx.x] = sinf(v * 1e6F) + std::sqrt(fabsf(v)) * float(M_PI) + float(cos(double(v))) +
                     (v < INFINITY ? FLT_EPSILON : NAN) + fmaxf(v, -FLT_MAX) / expf(v);
}

__global__ void __launch_bounds__(128, 2) bounded(float* out) {
  __shared__ float tile[96];
  tile[threadIdx.x % 96] = *out;
  __syncthreads();
  *out = tile[5];
}
#if __CUDA_ARCH__ >= 900 || !defined(__CUDA_ARCH__)
__global__ void __cluster_dims__(2, 1, 1) clustered(unsigned* out) {
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(*out));
}
#endif
