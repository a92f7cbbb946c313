#pragma once

// Runs small kernels on the CPU when the fake driver is asked to launch them. A test compiles their
// source after this header, into a library that names each with `play`. A block's threads are
// coroutines, which take turns at `__syncthreads`.

#include <dlfcn.h>
#include <ucontext.h>

#include <cmath>
#include <map>
#include <utility>

#include "fake_driver.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
#define __global__
#define __device__
#define __shared__ static

struct uint3 {
  unsigned x, y, z;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
inline uint3 threadIdx, blockIdx, blockDim, gridDim;
using std::exp;
using std::size_t;
using std::sqrt;

namespace fake {

struct Thread {
  ucontext_t context;
  std::array<char, std::size_t{32} << 10> stack;
  bool has_ended;
};
inline std::array<Thread, 1024> threads;
inline ucontext_t scheduler;
inline std::function<void()> running;
inline std::map<std::string, std::function<void(void**)>> bodies;

inline void run_block() {
  for (unsigned i = 0; i < blockDim.x; ++i) {
    Thread& thread = threads.at(i);
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack.data(), 0, thread.stack.size()};
    thread.context.uc_link = &scheduler;
    thread.has_ended = false;
    makecontext(
        &thread.context, [] { running(), threads[threadIdx.x].has_ended = true; }, 0);
  }
  for (bool any_waits = true; std::exchange(any_waits, false);) {
    for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) {
      if (!threads[threadIdx.x].has_ended) swapcontext(&scheduler, &threads[threadIdx.x].context);
      any_waits = any_waits || !threads[threadIdx.x].has_ended;
    }
  }
}

inline void run_grid(const Launch& launch) {
  const auto body = bodies.find(launch.symbol);
  if (body == bodies.end() || launch.arguments == nullptr) return;
  running = [&] { body->second(launch.arguments); };
  blockDim = {launch.block[0], 1, 1};
  gridDim = {launch.grid[0], launch.grid[1], 1};
  for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y) {
    for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) run_block();
  }
}

/// The host's compiler gives a kernel the same symbol as nvcc does.
template <class... Parameters>
bool play(void (*kernel)(Parameters...)) {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(kernel), &own);
  bodies[own.dli_sname] = [kernel](void** arguments) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      kernel(*static_cast<Parameters*>(arguments[I])...);
    }
    (std::index_sequence_for<Parameters...>());
  };
  settings().on_launch = run_grid;
  settings().pins_all = true;
  return true;
}

}  // namespace fake

inline void __syncthreads() { swapcontext(&fake::threads[threadIdx.x].context, &fake::scheduler); }

template <class T>
T atomicAdd(T* place, T value) {
  return std::exchange(*place, *place + value);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
