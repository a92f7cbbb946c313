extern __device__ int factor;
__device__ int scaled(int x);
static __global__ void own(int* out) { *out = 2; }

__global__ void child(int* out) { *out = scaled(5) + factor; }
__global__ void parent(int* out) { child<<<1, 1>>>(out); }
