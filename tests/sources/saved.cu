#include <kbuild/kernel.cuh>

#define ONE_THREAD " grid(1) block(1)"

// An edit that a replay must find.
#ifndef SHORT_BY
#define SHORT_BY 0
#endif

__global__ void twice(const float* x, float* y, int rows, int d, long seed) {
  for (int i = 0; i < rows * d - SHORT_BY; ++i) y[i] = 2 * x[i];
}
KBUILD_KERNEL(twice, "(x[rows, d], y[rows, d], rows, d, seed) output(y)" ONE_THREAD);

// Its result depends on how the two overlap.
__global__ void smear(const int* from, int* to, int n) {
  for (int i = 0; i < n; ++i) to[i] = from[i] + 1;
}

enum class Turn : short { left = -1, right = 1 };
struct Task {
  const float* in[2];
  float* out;
  const int* unused;
  unsigned long long big;
  Turn turn;
  int small : 5;
  union {
    float gain;
    unsigned bits;
  };
};
__global__ void work(Task task, double zero) {
  task.out[0] = task.gain * task.in[0][0] + task.in[1][1] * (int)task.turn + task.small;
  task.out[1] = (float)(task.big % 1000) + (1 / zero < 0 ? 0.5f : 0);
}

__device__ int level;
__device__ int table[2] = {1, 2};
__global__ void leveled(int* out) { *out = 7 + level * table[*out]; }
KBUILD_KERNEL(leveled, ONE_THREAD);

__global__ void follow(const float* const* table_of, float* out) { *out = **table_of; }
__global__ void hidden(const long* addresses, long address) {}

struct alignas(64) CUtensorMap_st {
  unsigned long long words[16];
};
struct Maps {
  CUtensorMap_st map;
  int n;
};
__global__ void mapped(const CUtensorMap_st map, Maps maps, int* out) { *out = maps.n; }

template <int Tile>
__global__ void lookup(const int* index, const float* x, float* y, int n) {
  for (int i = 0; i < n; ++i) y[i] = x[Tile == 3 && index[i] == 77 ? 0 : index[i]];
}
KBUILD_FAMILY(lookup, "(index[n], x, y[n], n) output(y)" ONE_THREAD, "tune(Tile: 1, 2, 3)", lookup<Tile>);
