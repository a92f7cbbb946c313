// Each counts the threads that ran.
#if __CUDA_ARCH__ >= 900
#if __CUDACC_VER_MAJOR__ >= 13
__global__ void __block_size__((64, 1, 1), (2, 1, 1)) exact(int* threads) { atomicAdd(threads, 1); }
#endif
__global__ void __cluster_dims__() any_cluster(int* threads) { atomicAdd(threads, 1); }
__global__ void __launch_bounds__(64, 1, 4) small_cluster(int* threads) { atomicAdd(threads, 1); }
#endif

// Lets the next kernel start at once, and writes late.
__global__ void late(int value, int* out) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  for (const long long end = clock64() + 20'000'000; clock64() < end;) {
  }
  *out = value;
}

__global__ void follow(const int* in, int* out) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  *out = *static_cast<const volatile int*>(in);
}

// Takes more than 64 registers unless it is held to that.
__global__ void sliding(float* x, int steps) {
  float window[100];
#pragma unroll
  for (int i = 0; i < 100; ++i) window[i] = x[i * blockDim.x + threadIdx.x];
  while (steps-- > 0) {
#pragma unroll
    for (int i = 0; i < 100; ++i) window[i] = fmaf(window[i], window[99 - i], 2);
  }
#pragma unroll
  for (int i = 0; i < 100; ++i) x[i * blockDim.x + threadIdx.x] = window[i];
}
