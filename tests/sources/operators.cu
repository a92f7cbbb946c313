#include <kbuild/kernel.cuh>

#define ONE_THREAD " grid(1) block(1)"

// A struct that holds an input, an output and a dimension.
enum class Sign { plus = 1, minus = -1 };
struct Job {
  const double* x;
  double* y;
  int n;
  Sign sign;
  double gains[2];
};
__global__ void weigh(Job job) {
  for (int i = 0; i < job.n; ++i) job.y[i] = (int)job.sign * job.gains[i % 2] * job.x[i];
}
KBUILD_KERNEL(weigh, "job.x[job.n] job.y[job.n] output(job.y)" ONE_THREAD);

__global__ void square(const double* x, double* y, double* sum, int n) {
  for (int i = 0; i < n; ++i) *sum += y[i] = x[i] * x[i];
}
KBUILD_KERNEL(square, "(x[n], y[n], sum[1], n) output(y) zeroed(sum)" ONE_THREAD);
__global__ void square_back(const double* grad_y, const double* x, double* grad_x, int n) {
  for (int i = 0; i < n; ++i) grad_x[i] = 2 * x[i] * grad_y[i];
}
KBUILD_KERNEL(square_back, "(grad_y[n], x[n], grad_x[n], n) output(grad_x)" ONE_THREAD);

// As extensions write them: no const, no contract, and a gradient that is still to be summed.
template <class T>
__global__ void shift(int B, int C, T* x, T* bias, T* y) {
  for (int i = 0; i < B * C; ++i) y[i] = x[i] + bias[i % C];
}
template <class T>
__global__ void shift_back(int B, int C, T* gy, T* gx, T* gbias) {
  for (int i = 0; i < B * C; ++i) gx[i] = gbias[i] = gy[i];
}
template __global__ void shift<double>(int, int, double*, double*, double*);
template __global__ void shift_back<double>(int, int, double*, double*, double*);

__global__ void add_to(int n, float* x, float* y) {
  for (int i = 0; i < n; ++i) y[i] += x[i];
}
KBUILD_KERNEL(add_to, "(n, x[n], y[n])" ONE_THREAD);

__global__ void move(const uint4* from, uint4* to, int rows, int words) {
  for (int i = 0; i < rows * words; ++i) to[i] = from[i];
}
KBUILD_KERNEL(move, "(from[rows, words], to[rows, words], rows, words) output(to) untyped(from, to)" ONE_THREAD);

// Only its grid tells it how many rows there are.
__global__ void row_sums(const float* x, float* sums, int d) {
  if (threadIdx.x == 0) atomicAdd(&sums[blockIdx.x], x[blockIdx.x * d + blockIdx.y]);
}
KBUILD_KERNEL(row_sums, "(x[rows..., d], sums[rows...], d) zeroed(sums) grid(rows, d) block(1)");

// Numbers each element by its place in memory.
__global__ void places(const float* x, float* y, int n, int c, int h, int w, int first) {
  for (int i = 0; i < n * c * h * w; ++i) y[i] = x[i] + first + i;
}
KBUILD_KERNEL(places, "(x[n, c, h, w], y[n, c, h, w], n, c, h, w, first) output(y) channels_last(x, y)" ONE_THREAD);

template <int Step>
__global__ void thin(const float* x, float* y, int n) {
  for (int i = 0; i < n; i += Step) y[i / Step] = x[i];
}
KBUILD_FAMILY(thin, "(x[n], y[ceil_div(n, Step)], n) output(y)" ONE_THREAD, "select(Step: 2, 3)", thin<Step>);

// It has the members of PyTorch's.
template <class T, int N>
class PackedTensorAccessor {
 public:
  __device__ T& at(int i, int j) const { return data_[i * strides_[0] + j * strides_[1]]; }
  __device__ int size(int axis) const { return sizes_[axis]; }

 private:
  T* data_;
  int sizes_[N];
  int strides_[N];
};
using Matrix = PackedTensorAccessor<float, 2>;
__global__ void transpose(const Matrix x, Matrix y) {
  for (int i = 0; i < x.size(0); ++i) {
    for (int j = 0; j < x.size(1); ++j) y.at(j, i) = x.at(i, j);
  }
}
KBUILD_KERNEL(transpose, "(x, y[x.sizes_[1], x.sizes_[0]]) output(y) readonly(x)" ONE_THREAD);

__global__ void gather(const float* const* xs, int count, float* y) {
  for (int i = 0; i < count; ++i) y[i] = *xs[i];
}
KBUILD_KERNEL(gather, "(xs[count], count, y[count])" ONE_THREAD);
