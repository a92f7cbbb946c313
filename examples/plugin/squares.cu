// No annotation: the kernel is found, named and typed all the same.
__global__ void fill(int* out) { out[threadIdx.x] = threadIdx.x * threadIdx.x; }
