#include <math.h>

#include "packs.cuh"

namespace {

// A block takes a row. Each thread keeps 64 bytes of it in registers, so a row of up to 64 KB is
// read once; the rest of a longer one is read again in each pass.
template <class T>
class Row {
 public:
  static constexpr int width = 16 / sizeof(T);

  __device__ Row(const T* matrix, int64_t cols, float padding)
      : data_(matrix + blockIdx.x * cols), cols_(cols), padding_(padding) {
#pragma unroll
    for (int p = 0; p < kept; ++p) kept_[p] = load(column_of(p));
  }

  // Calls `visit(column, pack)` for this thread's packs. The last may be padded.
  template <class Visit>
  __device__ void for_each(Visit visit) const {
#pragma unroll
    for (int p = 0; p < kept; ++p) visit(column_of(p), kept_[p]);
    for (int64_t column = column_of(kept); column < cols_; column += blockDim.x * width)
      visit(column, load(column));
  }

  template <class Combine>
  __device__ float fold(float value, Combine combine) const {
    for_each([&](int64_t, const Pack<T, width>& pack) {
#pragma unroll
      for (const T item : pack.items) value = combine(value, float(item));
    });
    return value;
  }

 private:
  static constexpr int kept = 4;

  __device__ static int64_t column_of(int pack) {
    return (pack * blockDim.x + threadIdx.x) * width;
  }
  __device__ Pack<T, width> load(int64_t column) const {
    return load_pack<width>(data_, column, cols_, padding_);
  }

  const T* data_;
  int64_t cols_;
  float padding_;
  Pack<T, width> kept_[kept];
};

}  // namespace

template <class T>
__global__ void __launch_bounds__(1024)
    softmax(int64_t /*rows*/, int64_t cols, const T* x, T* out) {
  const Row<T> row(x, cols, -INFINITY);
  const auto greater = [](float a, float b) { return fmaxf(a, b); };
  const float top = reduce_block(row.fold(-INFINITY, greater), -INFINITY, greater);
  const float scale =
      1 /
      sum_block(row.fold(0, [top](float sum, float value) { return sum + __expf(value - top); }));
  row.for_each([&](int64_t column, Pack<T, Row<T>::width> pack) {
#pragma unroll
    for (T& item : pack.items) item = T(__expf(float(item) - top) * scale);
    store_pack(out + blockIdx.x * cols, column, cols, pack);
  });
}

template <class T>
__global__ void __launch_bounds__(1024)
    rms_norm(int64_t /*rows*/, int64_t cols, float epsilon, const T* x, const T* weight, T* out) {
  const Row<T> row(x, cols, 0);
  const float squares =
      sum_block(row.fold(0, [](float sum, float value) { return fmaf(value, value, sum); }));
  const float scale = rsqrtf(squares / float(cols) + epsilon);
  row.for_each([&](int64_t column, Pack<T, Row<T>::width> pack) {
    const auto weights = load_pack<Row<T>::width>(weight, column, cols);
#pragma unroll
    for (int i = 0; i < Row<T>::width; ++i)
      pack.items[i] = T(float(pack.items[i]) * scale * float(weights.items[i]));
    store_pack(out + blockIdx.x * cols, column, cols, pack);
  });
}

// A warp keeps 2048 bytes.
#define GEOMETRY(per_warp)                           \
  " requires(cols >= 0) requires(block.x % 32 == 0)" \
  " grid(rows) block(32 * max(1, min(32, ceil_div(cols, " #per_warp "))))"
#define SOFTMAX "(rows, cols, x[rows * cols], out[rows * cols])"
#define RMS_NORM "(rows, cols, epsilon, x[rows * cols], weight[cols], out[rows * cols])"

KBUILD_KERNEL_AS(softmax_f32, SOFTMAX GEOMETRY(512), softmax<float>);
KBUILD_KERNEL_AS(softmax_bf16, SOFTMAX GEOMETRY(1024), softmax<__nv_bfloat16>);
KBUILD_KERNEL_AS(rms_norm_f32, RMS_NORM GEOMETRY(512), rms_norm<float>);
KBUILD_KERNEL_AS(rms_norm_bf16, RMS_NORM GEOMETRY(1024), rms_norm<__nv_bfloat16>);
