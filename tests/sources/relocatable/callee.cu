__device__ int factor = 3;
__device__ int scaled(int x) { return factor * x; }
static __global__ void own(int* out) { *out = 1; }
