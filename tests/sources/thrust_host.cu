#include <thrust/device_vector.h>
#include <thrust/reduce.h>

__global__ void increment(int* x) { ++x[threadIdx.x]; }

int total() {
  thrust::device_vector<int> values(32);
  increment<<<1, 32>>>(values.data().get());
  return thrust::reduce(values.begin(), values.end());
}
