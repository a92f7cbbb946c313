#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>

#include <kbuild/kernel.cuh>

// Elements that move in one instruction where the memory allows it. A thread gets the same elements
// either way, so results never depend on alignment.
template <class T, int N>
struct alignas(sizeof(T) * N) Pack {
  T items[N];
};

template <int N, class T>
__device__ bool moves_whole(const T* data, int64_t first, int64_t end) {
  return first + N <= end && reinterpret_cast<uintptr_t>(data + first) % sizeof(Pack<T, N>) == 0;
}

// Elements from `end` on are `padding`.
template <int N, class T>
__device__ Pack<T, N> load_pack(const T* data, int64_t first, int64_t end, float padding = 0) {
  if (moves_whole<N>(data, first, end)) return *reinterpret_cast<const Pack<T, N>*>(data + first);
  Pack<T, N> pack;
#pragma unroll
  for (int i = 0; i < N; ++i) pack.items[i] = first + i < end ? data[first + i] : T(padding);
  return pack;
}

template <int N, class T>
__device__ void store_pack(T* data, int64_t first, int64_t end, const Pack<T, N>& pack) {
  if (moves_whole<N>(data, first, end)) {
    *reinterpret_cast<Pack<T, N>*>(data + first) = pack;
    return;
  }
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if (first + i < end) data[first + i] = pack.items[i];
  }
}

// Combines one value from each thread in a fixed order, and gives every thread the result. The
// block is whole warps.
template <class Combine>
__device__ float reduce_block(float value, float identity, Combine combine) {
  __shared__ float of_warp[32];
  const auto reduce_warp = [&](float mine) {
    for (int step = 16; step > 0; step /= 2) mine = combine(mine, __shfl_xor_sync(~0U, mine, step));
    return mine;
  };
  value = reduce_warp(value);
  const unsigned lane = threadIdx.x % 32;
  if (lane == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  // Each `Combine` has its own array, and a kernel uses each once, so no second barrier is needed.
  return reduce_warp(lane < blockDim.x / 32 ? of_warp[lane] : identity);
}

__device__ inline float sum_block(float value) {
  return reduce_block(value, 0, [](float a, float b) { return a + b; });
}
