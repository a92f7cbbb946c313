#include <cmath>
#include <kbuild/kernels.hpp>
#include <numeric>

#include "fixture.hpp"

using namespace kbuild;
using namespace kbuild_kernels;

namespace {

constexpr std::array<std::size_t, 7> lengths{0, 1, 7, 2048, 2049, 40001, 300007};

/// Values in the middle of a buffer, whose neighbours a kernel must leave alone.
template <class T>
class Slice {
 public:
  Slice(const std::vector<T>& values, std::size_t offset, StreamView stream)
      : all_(Buffer<T>::zeroed(values.size() + offset + 8, stream)),
        view(all_.slice(offset, values.size())) {
    view.upload(values);
  }

  std::vector<T> take() {
    std::vector<T> values = view.to_host();
    view.zero();
    CHECK(all_.template as<char>().to_host() == std::vector<char>(all_.size_bytes()));
    return values;
  }

 private:
  Buffer<T> all_;

 public:
  BufferView<T> view;
};

template <class T>
std::string name_of() {
  return std::string(Type::of<T>().name());
}

template <class From, class To>
void check_cast(Gpu& gpu) {
  const Kernel cast =
      load_kernel("kbuild_kernels::elementwise::cast_" + name_of<From>() + "_to_" + name_of<To>());
  for (const std::size_t n : lengths) {
    const std::vector<From> values = gpu.random_values<From>(n, 100);
    Slice<From> x(values, n % 3, gpu.stream);
    Slice<To> out(std::vector<To>(n), n % 2, gpu.stream);
    cast.launch(gpu.stream, n, x.view, out.view);
    std::vector<To> expected;
    for (const From value : values) {
      if constexpr (std::is_class_v<To>) {
        expected.push_back(To::from(static_cast<float>(value)));
      } else {
        expected.push_back(static_cast<float>(value));
      }
    }
    check_close(out.take(), expected);
  }
}

}  // namespace

GPU_TEST("add, saxpy and sum match the CPU at awkward sizes and offsets") {
  for (const std::size_t n : lengths) {
    const std::vector<float> host_x = random_values(n), host_y = random_values(n);
    std::vector<float> added(n), scaled(n), sums;
    for (std::size_t i = 0; i < n; ++i) {
      added[i] = host_x[i] + host_y[i];
      scaled[i] = std::fma(0.3F, host_x[i], host_y[i]);
    }
    for (const std::size_t offset : {0, 1, 3}) {
      Slice<float> x(host_x, offset, stream), y(host_y, 2 * offset, stream),
          out(host_y, offset, stream), total({1}, 0, stream);
      elementwise::add(stream, n, x.view, y.view, out.view);
      elementwise::saxpy(stream, n, 0.3F, x.view, y.view);
      sum(stream, x.view, total.view);
      check_close(out.take(), added);
      check_close(y.take(), scaled);
      sums.push_back(total.take()[0]);
    }
    CHECK(sums == std::vector(3, sums[0]));
    check_close(sums, std::vector(3, std::accumulate(host_x.begin(), host_x.end(), 0.0)),
                {.absolute = 1e-3});
  }
}

GPU_TEST("casts round to nearest even") {
  check_cast<float, Half>(*this);
  check_cast<float, BFloat16>(*this);
  check_cast<Half, float>(*this);
  check_cast<Half, BFloat16>(*this);
  check_cast<BFloat16, float>(*this);
  check_cast<BFloat16, Half>(*this);
}

TEST_CASE_TEMPLATE("softmax and RMS norm match the CPU at awkward shapes", T, float, BFloat16) {
  Gpu gpu;
  const Tolerance tolerance{.absolute = 1e-30, .relative = std::is_class_v<T> ? 0x1p-7 : 2e-5};
  for (const std::size_t cols : lengths) {
    const std::size_t rows = cols == 7 ? 0 : 3;
    const std::vector<T> values = gpu.random_values<T>(rows * cols, 5),
                         weights = gpu.random_values<T>(cols);
    std::vector<double> softened, normed;
    for (std::size_t row = 0; row < rows; ++row) {
      const auto at = [&](std::size_t i) -> double {
        return static_cast<float>(values[row * cols + i]);
      };
      double total = 0, squares = 0;
      for (std::size_t i = 0; i < cols; ++i) {
        total += std::exp(at(i));
        squares += at(i) * at(i);
      }
      for (std::size_t i = 0; i < cols; ++i) {
        softened.push_back(std::exp(at(i)) / total);
        normed.push_back(at(i) / std::sqrt(squares / static_cast<double>(cols) + 0.5) *
                         static_cast<float>(weights[i]));
      }
    }
    for (const std::size_t offset : {0, 1}) {
      Slice<T> x(values, offset, gpu.stream), weight(weights, offset, gpu.stream),
          out(values, offset, gpu.stream);
      load_kernel("kbuild_kernels::rows::softmax_" + name_of<T>())
          .launch(gpu.stream, rows, cols, x.view, out.view);
      check_close(out.take(), softened, tolerance);
      load_kernel("kbuild_kernels::rows::rms_norm_" + name_of<T>())
          .launch(gpu.stream, rows, cols, 0.5, x.view, weight.view, out.view);
      check_close(out.take(), normed, tolerance);
    }
  }
}

GPU_TEST("kernels reach past 2^31 elements") {
  constexpr std::size_t cols = 4096, rows = (1 << 19) + 1, n = rows * cols;
  auto x = Buffer<float>::zeroed(n, stream);
  Buffer<BFloat16> narrow(n, stream);
  Buffer<float> total(1, stream);
  const auto last = [&] { return x.slice(n - 1, 1).to_host()[0]; };
  x.upload(std::vector{1.0F}, n - 1);
  elementwise::add(stream, n, x, x, x);
  elementwise::saxpy(stream, n, 2, x, x);
  elementwise::cast_f32_to_bf16(stream, n, x, narrow);
  x.zero();
  elementwise::cast_bf16_to_f32(stream, n, narrow, x);
  sum(stream, x, total);
  CHECK(last() == 6);
  CHECK(total.to_host()[0] == 6);
  rows::softmax_f32(stream, rows, cols, x, x);
  CHECK(last() == doctest::Approx(std::exp(6) / (std::exp(6) + cols - 1)));
  x.slice(n - cols, cols - 1).zero();
  rows::rms_norm_f32(stream, rows, cols, 0, x, Buffer<float>(std::vector(cols, 1.0F), stream), x);
  CHECK(last() == doctest::Approx(64));
}

GPU_TEST("half-precision kernels reach past 2^31 elements") {
  constexpr std::size_t cols = 4096, rows = (1 << 19) + 1, n = rows * cols;
  auto wide = Buffer<float>::zeroed(n, stream);
  auto half = Buffer<Half>::zeroed(n, stream);
  auto x = Buffer<BFloat16>::zeroed(n, stream);
  const auto last = [](const auto& buffer) {
    return static_cast<float>(buffer.slice(n - 1, 1).to_host()[0]);
  };
  wide.upload(std::vector{6.0F}, n - 1);
  elementwise::cast_f32_to_f16(stream, n, wide, half);
  elementwise::cast_f16_to_bf16(stream, n, half, x);
  CHECK(last(x) == 6);
  const Buffer<BFloat16> ones(std::vector(cols, BFloat16::from(1)), stream);
  rows::rms_norm_bf16(stream, rows, cols, 0x1p-40F, x, ones, x);
  CHECK(last(x) == 64);
  rows::softmax_bf16(stream, rows, cols, x, x);
  elementwise::cast_bf16_to_f16(stream, n, x, half);
  elementwise::cast_f16_to_f32(stream, n, half, wide);
  CHECK(last(wide) == 1);
}
