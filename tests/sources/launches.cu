#include <cooperative_groups.h>

__global__ void reverse(int n, int* x) {
  extern __shared__ int staged[];
  for (int i = threadIdx.x; i < n; i += blockDim.x) staged[i] = x[i];
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x) x[i] = staged[n - 1 - i];
}

__global__ void count_blocks(int* arrived, int* seen) {
  atomicAdd(arrived, 1);
  cooperative_groups::this_grid().sync();
  seen[blockIdx.x] = *static_cast<volatile int*>(arrived);
}

__global__ void cluster_size(unsigned* out) {
#if __CUDA_ARCH__ >= 900
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(*out));
#endif
}

// Lets the next kernel start early, and waits for the one before.
__global__ void chained(int* x) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  ++*x;
}

__global__ void slowly_set(int value, int* out) {
  for (const long long end = clock64() + 40'000'000; clock64() < end;) {
  }
  *out = value;
}
