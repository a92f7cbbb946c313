#include <thrust/device_vector.h>
#include <thrust/transform.h>

#include <cstdio>
#include <cub/device/device_reduce.cuh>

__global__ void count_up(int* x) { x[threadIdx.x] = threadIdx.x; }

int main() {
  thrust::device_vector<int> numbers(100), sum(1);
  count_up<<<1, 100>>>(numbers.data().get());
  thrust::transform(numbers.begin(), numbers.end(), numbers.begin(),
                    [] __host__ __device__(int x) { return 2 * x; });
  thrust::device_vector<char> room(1 << 20);
  size_t bytes = room.size();
  cub::DeviceReduce::Sum(room.data().get(), bytes, numbers.data().get(), sum.data().get(), 100);
  printf("%d\n", int(sum[0]));
}
