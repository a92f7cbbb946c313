// The seed for cutting cubins: a literal, a call to the driver, shared memory and a helper routine.
#include <cstdio>

#if __CUDA_ARCH__ < 1000
extern "C" __global__ void greet(int n) { printf("hello %d\n", n); }
#else
// Later cubins are cut only if they have no literals.
extern "C" __global__ void greet(int* n) { *n = 1; }
#endif

extern "C" __global__ void divide(double* x) {
  __shared__ double divisor;
  if (threadIdx.x == 0) divisor = x[1];
  __syncthreads();
  x[0] /= divisor;
}
