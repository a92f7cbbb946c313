#include <stdint.h>

#include <kbuild/kernel.cuh>

#define PER_PIXEL                                           \
  " block(16, 16) requires(block.x == 16 && block.y == 16)" \
  " grid(ceil_div(width, block.x), ceil_div(height, block.y))"

// Past the border, the nearest pixel repeats.
__device__ int pixel(const uint8_t* image, int width, int height, int x, int y) {
  return image[int64_t{min(max(y, 0), height - 1)} * width + min(max(x, 0), width - 1)];
}

// A 5 x 5 binomial blur. A block reads its tile, with a margin, only once.
__global__ void blur(int width, int height, const uint8_t* in, uint8_t* out) {
  __shared__ uint8_t tile[20][20];
  const int left = blockIdx.x * 16, top = blockIdx.y * 16;
  for (int i = threadIdx.y * 16 + threadIdx.x; i < 400; i += 256) {
    tile[i / 20][i % 20] = pixel(in, width, height, left + i % 20 - 2, top + i / 20 - 2);
  }
  __syncthreads();

  const int weights[5] = {1, 4, 6, 4, 1};
  int sum = 128;
  for (int i = 0; i < 25; ++i)
    sum += weights[i / 5] * weights[i % 5] * tile[threadIdx.y + i / 5][threadIdx.x + i % 5];
  const int x = left + threadIdx.x, y = top + threadIdx.y;
  if (x < width && y < height) out[int64_t{y} * width + x] = sum / 256;
}
KBUILD_KERNEL(blur, "(width, height, in[width * height], out[width * height])" PER_PIXEL);

__global__ void sobel(int width, int height, const uint8_t* in, int* strength) {
  const int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  if (x >= width || y >= height) return;
  int across = 0, down = 0;
  for (int i = 0; i < 9; ++i) {
    const int dx = i % 3 - 1, dy = i / 3 - 1;
    const int value = pixel(in, width, height, x + dx, y + dy);
    across += dx * (2 - abs(dy)) * value;
    down += dy * (2 - abs(dx)) * value;
  }
  strength[int64_t{y} * width + x] = abs(across) + abs(down);
}
KBUILD_KERNEL(sobel, "(width, height, in[width * height], strength[width * height])" PER_PIXEL);

// Raises `*result` to the greatest of the values.
template <class T, int Block>
__global__ void greatest(size_t n, const T* values, T* result) {
  __shared__ T best[Block];
  best[threadIdx.x] = values[min(blockIdx.x * size_t{Block} + threadIdx.x, n - 1)];
  for (int step = Block / 2; step > 0; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) best[threadIdx.x] = max(best[threadIdx.x], best[threadIdx.x + step]);
  }
  if (threadIdx.x == 0) atomicMax(result, best[0]);
}
KBUILD_KERNEL_AS(greatest_i32,
                 "(n, values[n], result[1]) block(Block) requires(block.x == Block)"
                 " grid(ceil_div(n, block.x))",
                 greatest<int, 256>);

__global__ void stretch(size_t n, const int* values, const int* top, uint8_t* out) {
  const size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  if (i < n) out[i] = values[i] * 255 / max(*top, 1);
}
KBUILD_KERNEL(stretch, "(n, values[n], top[1], out[n]) block(256) grid(ceil_div(n, block.x))");
