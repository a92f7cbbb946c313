#include "names_detail.cuh"

static __global__ void internal(int* out) { *out = 1; }
namespace {
__global__ void anonymous(int* out) { *out = 2; }
}  // namespace
namespace outer::inner {
__global__ void nested(int* out) { *out = 3; }
extern "C" __global__ void unmangled(const double* in, long long* out) { *out = *in; }
}  // namespace outer::inner

__global__ void overloaded(int* out) { *out = 4; }
__global__ void overloaded(const float* in, float* out) { *out = *in; }
__global__ void overloaded() {}

#define STAMP(name, value) \
  __global__ void stamped_##name(int* out) { *out = value; }
STAMP(five, 5)
STAMP(six, 6)
