#include <cmath>
#include <kbuild/kernels.hpp>

#include "fixture.hpp"

using namespace kbuild;
using namespace kbuild_kernels;

namespace {

constexpr std::array<float, 8> magnitudes{0, 0.5, 1, 1.5, 2, 3, 4, 6};

/// Matrices in the FP4 format, on the host.
struct Quantized {
  std::size_t scale_index(std::size_t matrix, std::size_t row, std::size_t column) const {
    const std::size_t block = column / 16;
    const std::size_t tile =
        (matrix * ((rows + 127) / 128) + row / 128) * ((k + 63) / 64) + block / 4;
    return tile * 512 + row % 32 * 16 + row % 128 / 32 * 4 + block % 4;
  }
  double scale(std::size_t matrix, std::size_t row, std::size_t column) const {
    return static_cast<float>(scales[scale_index(matrix, row, column)]);
  }
  double at(std::size_t matrix, std::size_t row, std::size_t column) const {
    const unsigned code = values[((matrix * rows + row) * k + column) / 2] >> column % 2 * 4 & 15;
    return (code >= 8 ? -1.0 : 1.0) * magnitudes[code % 8] * scale(matrix, row, column);
  }

  std::size_t rows, k;
  std::vector<std::uint8_t> values;
  std::vector<Float8E4M3> scales;
};

struct Fp4 : Gpu {
  /// The padding of the scales is NaN, so using it shows.
  Quantized random_matrices(std::size_t count, std::size_t rows, std::size_t k,
                            std::size_t scales) {
    Quantized made{rows, k, std::vector<std::uint8_t>(count * rows * k / 2),
                   std::vector(scales, Float8E4M3{0x7f})};
    for (std::uint8_t& byte : made.values) byte = static_cast<std::uint8_t>(random());
    for (std::size_t i = 0; i < count * rows * k; i += 16) {
      made.scales[made.scale_index(i / k / rows, i / k % rows, i % k)].bits =
          static_cast<std::uint8_t>(random() % 0x7f);
    }
    return made;
  }

  void check_product(const Fp4MatmulShape& shape) {
    INFO("m = ", shape.m, ", n = ", shape.n, ", k = ", shape.k);
    const Fp4MatmulPlan plan(stream, shape);
    const Quantized a = random_matrices(shape.broadcast_input ? 1 : shape.groups, shape.m, shape.k,
                                        plan.sizes().a_scales);
    const Quantized b = random_matrices(shape.matrices, shape.n, shape.k, plan.sizes().b_scales);
    const std::vector<float> alphas = random_values(shape.matrices);
    std::vector<std::int32_t> indices{2, 0, 3, -1, 2};  // of three matrices
    indices.resize(shape.groups);
    std::vector<double> sums(plan.sizes().c), allowed(sums.size());
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const std::size_t group = i / b.rows / a.rows;
      const std::size_t matrix = indices[group];
      for (std::size_t column = 0; column < a.k && matrix < alphas.size(); ++column) {
        const double term = alphas[matrix] *
                            a.at(shape.broadcast_input ? 0 : group, i / b.rows % a.rows, column) *
                            b.at(matrix, i % b.rows, column);
        sums[i] += term;
        allowed[i] += 1e-5 * std::abs(term);
      }
      allowed[i] += 0x1p-8 * std::abs(sums[i]);
    }

    const Buffer<std::uint8_t> a_values(a.values, stream), b_values(b.values, stream);
    const Buffer<Float8E4M3> a_scales(a.scales, stream), b_scales(b.scales, stream);
    const Buffer<float> its_alphas(alphas, stream);
    const Buffer<std::int32_t> its_indices(indices, stream);
    const auto count_wrong = [&](auto launch) {
      Buffer<BFloat16> c(std::vector(sums.size(), BFloat16{0xffff}), stream);
      launch(c);
      const std::vector<BFloat16> actual = c.to_host();
      std::size_t wrong = 0;
      for (std::size_t i = 0; i < sums.size(); ++i)
        wrong += std::abs(static_cast<float>(actual[i]) - sums[i]) <= allowed[i] ? 0 : 1;
      return wrong;
    };
    CHECK(count_wrong([&](Buffer<BFloat16>& c) {
            plan.execute(stream,
                         {a_values, a_scales, b_values, b_scales, its_alphas, its_indices, c});
          }) == 0);
    for (const Kernel& kernel : loader.preload("kbuild_kernels", device)) {
      if (kernel.name().find("grouped_matmul") == std::string::npos) continue;
      INFO(kernel.name());
      CHECK(count_wrong([&](Buffer<BFloat16>& c) {
              kernel.launch(stream, shape.groups, shape.matrices, shape.m, shape.n, shape.k,
                            shape.broadcast_input, a_values, a_scales, b_values, b_scales,
                            its_alphas, its_indices, c);
            }) == 0);
    }
  }
};

}  // namespace

TEST_CASE_FIXTURE(Fp4, "each FP4 variant matches the CPU, and a bad index gives zeros") {
  for (const std::int64_t m : {0, 1, 5, 8, 9, 33, 130}) {
    check_product({5, 3, m, 131, 96, false});
    check_product({2, 3, m, 1, 32, true});
  }
  check_product({2, 3, 1, 256, 4096, false});
  check_product({2, 3, 8, 40, 2592, true});
  check_product({1, 3, 70, 40, 1056, false});
  check_product({1, 3, 260, 300, 160, false});
  check_product({2, 3, 2, 5, 0, false});
}

GPU_TEST("FP4 weights reach past 2^31 bytes") {
  constexpr std::int32_t matrices = 257, n = 4096, k = 4096;
  const Fp4MatmulPlan plan(stream, {1, matrices, 1, n, k});
  auto weights = Buffer<BFloat16>::zeroed(2 * plan.sizes().b, stream);
  weights.upload(std::vector{BFloat16::from(6)}, weights.size() - 1);
  Buffer<std::uint8_t> b(plan.sizes().b, stream);
  Buffer<Float8E4M3> b_scales(plan.sizes().b_scales, stream);
  fp4::quantize_bf16(stream, matrices, n, k, 1, weights, b, b_scales);

  constexpr std::uint8_t two_ones = 0x22;
  const Buffer<std::uint8_t> a(std::vector(plan.sizes().a, two_ones), stream);
  const Buffer<Float8E4M3> a_scales(std::vector(plan.sizes().a_scales, Float8E4M3::from(1)),
                                    stream);
  const Buffer<float> alphas(std::vector(matrices, 2.0F), stream);
  const Buffer<std::int32_t> indices(std::vector{matrices - 1}, stream);
  Buffer<BFloat16> c(n, stream);
  plan.execute(stream, {a, a_scales, b, b_scales, alphas, indices, c});
  std::vector<float> expected(n);
  expected.back() = 12;
  check_close(c.to_host(), expected);
}

GPU_TEST("the FP4 plan refuses by name") {
  CHECK_ERROR(requirement, "k % 32 == 0", Fp4MatmulPlan(stream, {1, 1, 1, 1, 48}));
  CHECK_ERROR(scalar_range, "(m)", Fp4MatmulPlan(stream, {1, 1, 1L << 31, 1, 32}));
  CHECK_ERROR(overflow, "overflows", Fp4MatmulPlan(stream, {1, 1 << 30, 1, 1 << 30, 1 << 30}));
  const Fp4MatmulPlan plan(stream, {1, 1, 1, 1, 32});
  CHECK_ERROR(wrong_stream, "another stream", plan.execute(Stream{device}, {}));
  CHECK_ERROR(extent, "(a): needs exactly", plan.execute(stream, {}));
}

TEST_CASE_TEMPLATE("quantizing gives each block its scale, and each value the nearest code", T,
                   float, BFloat16) {
  Gpu gpu;
  constexpr std::size_t matrices = 2, rows = 130, k = 80, tiles = matrices * 2 * 2;
  const std::vector<T> x = gpu.random_values<T>(matrices * rows * k);
  const Buffer<T> input(x, gpu.stream);
  Buffer<std::uint8_t> values(x.size() / 2, gpu.stream);
  Buffer<Float8E4M3> scales(tiles * 512, gpu.stream);
  load_kernel("kbuild_kernels::fp4::quantize_" + std::string(Type::of<T>().name()))
      .launch(gpu.stream, matrices, rows, k, 4, input, values, scales);

  const Quantized made{rows, k, values.to_host(), scales.to_host()};
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    float greatest = 0;
    for (std::size_t j = 0; j < 16; ++j)
      greatest = std::max(greatest, 4 * std::abs(static_cast<float>(x[i / 16 * 16 + j])));
    const double scale = made.scale(i / k / rows, i / k % rows, i % k);
    const double value = 4 * static_cast<float>(x[i]);
    const double error = std::abs(made.at(i / k / rows, i / k % rows, i % k) - value);
    const bool is_nearest = std::ranges::none_of(magnitudes, [&](float other) {
      return std::abs(other * scale - std::abs(value)) < error - 1e-6;
    });
    if (!is_nearest || scale != static_cast<float>(Float8E4M3::from(greatest / 6))) ++wrong;
  }
  CHECK(wrong == 0);
}
