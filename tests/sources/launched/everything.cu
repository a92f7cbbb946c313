// Uses each thing that the runtime must be told of. It prints what its kernels compute.
#include <cstdio>

__constant__ int table[4];
__device__ int counter = 5;
__managed__ int shared_with_host = 1;
__managed__ int also_shared = 2;
static __device__ int unread = 7;
template <class T> __device__ T of_type;

#define HEAVY(seed) \
  float x = *out; \
  _Pragma("unroll") for (int i = 0; i < 400; ++i) x = __sinf(x) * (i + seed) + 1; \
  if (x == 12345) *out = 0;

__global__ void read_table(int* out) { HEAVY(1) *out = table[2]; }
__global__ void add_one(int* out) { HEAVY(2) ++counter; }
__global__ void read_counter(int* out) { HEAVY(3) *out = counter; }
__global__ void double_managed(int* out) { HEAVY(4) shared_with_host *= 2; }
__global__ void triple_managed(int* out) { HEAVY(5) also_shared *= 3; }
static __global__ void same_name(int* out) { HEAVY(6) *out = 11; }
namespace {
__global__ void hidden(int* out) { HEAVY(7) *out = 12; }
struct Local { int value; };
template <class T> __global__ void take(T item, int* out) { *out = item.value; }
}
extern "C" __global__ void plain_name(int* out) { printf("printed on the device\n"); }
template <int A, int B> struct Block { enum { threads = A * B }; };
template <int N>
__global__ void __launch_bounds__(Block<N, 2>::threads) instance(int* out) { HEAVY(N) *out = N; }
template <class T> __global__ void read_of_type(int* out) { *out = of_type<T>; }
template <class F> __global__ void apply(F f, int* out) { *out = f(); }
__global__ void much_shared(int* out) {
  extern __shared__ int pool[];
  pool[16000] = 13;
  __syncthreads();
  *out = pool[16000];
}
__device__ __noinline__ int plus(int a) { return a + 1; }
__device__ __noinline__ int minus(int a) { return a - 1; }
__device__ int (*chosen)(int);
__global__ void choose(int which) { chosen = which ? plus : minus; }
__global__ void call_chosen(int* out) { HEAVY(8) *out = chosen(20); }

void launch_in_other_file(int* out);

void show(const char* name, int* out) {
  int value = 0;
  cudaError_t error = cudaGetLastError();
  if (error == cudaSuccess) error = cudaMemcpy(&value, out, sizeof value, cudaMemcpyDeviceToHost);
  printf("%s %d, error %d\n", name, value, int(error));
}
#define SHOW(...) (__VA_ARGS__), show(#__VA_ARGS__, out)

void launch_all() {
  int* out = nullptr;
  cudaMalloc(&out, sizeof *out);
  cudaMemset(out, 0, sizeof *out);
  const int values[4] = {1, 2, 3, 4};
  cudaMemcpyToSymbol(table, values, sizeof values);
  cudaMemcpyToSymbol(of_type<int>, values + 3, sizeof(int));
  SHOW(read_table<<<1, 1>>>(out));
  SHOW(add_one<<<1, 1>>>(out), read_counter<<<1, 1>>>(out));
  SHOW(same_name<<<1, 1>>>(out));
  SHOW(hidden<<<1, 1>>>(out));
  SHOW(take<<<1, 1>>>(Local{14}, out));
  SHOW(plain_name<<<1, 1>>>(out));
  SHOW(instance<21><<<1, 1>>>(out));
  SHOW(read_of_type<int><<<1, 1>>>(out));
  SHOW(choose<<<1, 1>>>(1), call_chosen<<<1, 1>>>(out));
  SHOW(launch_in_other_file(out));
  void* arguments[] = {&out};
  SHOW(cudaLaunchKernel((const void*)instance<22>, 1, 1, arguments));
  cudaFuncSetAttribute(much_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 << 10);
  SHOW(much_shared<<<1, 1, 64 << 10>>>(out));
  const int captured = values[1];
  apply<<<1, 1>>>([=] __device__ { return captured + 30; }, out);
  show("a lambda", out);
  apply<<<1, 1>>>([=] __host__ __device__ { return captured + 40; }, out);
  show("a lambda for both sides", out);
  int value = 0;
  cudaMemcpyFromSymbol(&value, unread, sizeof value);
  printf("unread %d\n", value);
  shared_with_host = 4;
  SHOW(double_managed<<<1, 1>>>(out), triple_managed<<<1, 1>>>(out));
  printf("managed %d %d\n", shared_with_host, also_shared);
}

int main() { launch_all(); }
