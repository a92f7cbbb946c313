// The shipped kernels against a device-to-device copy, and the FP4 product against cuBLAS.
#include <cublas_v2.h>

#include <cstdio>
#include <kbuild/cublas.hpp>
#include <kbuild/kernels.hpp>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "cuda/context.hpp"
#include "random_data.hpp"
#include "timing.hpp"

using namespace kbuild;
using namespace kbuild_kernels;

namespace {

BFloat16 unit_bfloat(std::uint32_t bits) { return BFloat16::from(unit_float(bits)); }

void compare_bandwidth(const Stream& stream) {
  constexpr std::size_t n = 1 << 28, cols = 4096;
  auto x = random_buffer<float>(n, stream, unit_float), y = x.clone(), z = x.clone();
  auto a = random_buffer<BFloat16>(n, stream, unit_bfloat), b = a.clone();
  const auto h = b.as<Half>();
  // Not from a graph, where a copy is slower.
  const Contender copy = [&] {
    return device_microseconds(stream,
                               [&] {
                                 for (int i = 0; i < 4; ++i) z.copy_from(x);
                               }) /
           4;
  };
  const auto row = [&](const char* name, int bytes_each, auto launch) {
    const std::vector<double> times =
        medians(15, {on_device(stream, 4, [&](int) { launch(); }), copy});
    const double ours = 1e-3 * bytes_each * n / times[0], copys = 1e-3 * 8 * n / times[1];
    std::printf("%-18s %5.0f GB/s, a copy %5.0f GB/s: %3.0f%%\n", name, ours, copys,
                100 * ours / copys);
  };
  row("add", 12, [&] { elementwise::add(stream, n, x, y, z); });
  row("saxpy", 12, [&] { elementwise::saxpy(stream, n, 0.5F, x, y); });
  row("cast_f32_to_bf16", 6, [&] { elementwise::cast_f32_to_bf16(stream, n, x, b); });
  row("cast_f32_to_f16", 6, [&] { elementwise::cast_f32_to_f16(stream, n, x, h); });
  row("cast_f16_to_f32", 6, [&] { elementwise::cast_f16_to_f32(stream, n, h, z); });
  row("cast_f16_to_bf16", 4, [&] { elementwise::cast_f16_to_bf16(stream, n, h, a); });
  row("cast_bf16_to_f32", 6, [&] { elementwise::cast_bf16_to_f32(stream, n, a, z); });
  row("cast_bf16_to_f16", 4, [&] { elementwise::cast_bf16_to_f16(stream, n, a, h); });
  row("sum", 4, [&] { sum(stream, x, z); });
  row("softmax_f32", 8, [&] { rows::softmax_f32(stream, n / cols, cols, x, z); });
  row("softmax_bf16", 4, [&] { rows::softmax_bf16(stream, n / cols, cols, a, b); });
  row("rms_norm_f32", 8, [&] { rows::rms_norm_f32(stream, n / cols, cols, 1e-6F, x, y, z); });
  row("rms_norm_bf16", 4, [&] { rows::rms_norm_bf16(stream, n / cols, cols, 1e-6F, a, a, b); });
}

void compare_fp4(const Stream& stream, int m) {
  // Each call takes other matrices, so that L2 never holds them.
  constexpr int groups = 8, matrices = 64, calls = matrices / groups, side = 4096;
  std::vector<std::int32_t> order(matrices);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937(2));

  const Fp4MatmulPlan plan(stream, {groups, matrices, m, side, side});
  const auto codes = [&](std::size_t count) {
    return random_buffer<std::uint8_t>(count, stream,
                                       [](auto bits) { return static_cast<std::uint8_t>(bits); });
  };
  const auto scales = [&](std::size_t count) {
    return random_buffer<Float8E4M3>(
        count, stream, [](auto bits) { return Float8E4M3::from(2 + unit_float(bits)); });
  };
  const auto a = codes(plan.sizes().a), b = codes(plan.sizes().b);
  const auto a_scales = scales(plan.sizes().a_scales), b_scales = scales(plan.sizes().b_scales);
  const auto alphas = random_buffer<float>(matrices, stream, unit_float);
  const Buffer<std::int32_t> indices(order, stream);
  Buffer<BFloat16> c(plan.sizes().c, stream);
  const Contender ours = on_device(stream, 2 * calls, [&](int call) {
    plan.execute(stream, {a, a_scales, b, b_scales, alphas,
                          indices.slice(std::size_t{groups} * (call % calls), groups), c});
  });

  const auto wide_a = random_buffer<BFloat16>(2 * a.size(), stream, unit_bfloat);
  const auto wide_b = random_buffer<BFloat16>(2 * b.size(), stream, unit_bfloat);
  std::vector<const void*> addresses;  // of each matrix of B, then of A and of C for each group
  addresses.reserve(matrices + 2 * groups);
  for (const std::size_t matrix : order)
    addresses.push_back(wide_b.native_handle() + matrix * side * side);
  for (const BFloat16* base : {wide_a.native_handle(), std::as_const(c).native_handle()}) {
    for (std::size_t group = 0; group < groups; ++group)
      addresses.push_back(base + group * m * side);
  }
  Buffer<const void*> table(addresses, stream);
  void* const* pointers = table.as<void*>().native_handle();
  const Cublas cublas(stream);
  const Contender theirs = on_device(stream, 2 * calls, [&](int call) {
    const float one = 1, zero = 0;
    if (cublasGemmBatchedEx(cublas.native_handle(), CUBLAS_OP_T, CUBLAS_OP_N, side, m, side, &one,
                            pointers + std::size_t{groups} * (call % calls), CUDA_R_16BF, side,
                            pointers + matrices, CUDA_R_16BF, side, &zero,
                            pointers + matrices + groups, CUDA_R_16BF, side, groups,
                            CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT) != CUBLAS_STATUS_SUCCESS) {
      throw std::runtime_error("cuBLAS refused the product");
    }
  });

  const std::vector<double> times = medians(21, {ours, theirs});
  std::printf("FP4, m = %-4d %7.1f us, cuBLAS in bf16 %7.1f us: %.2fx as fast, by %s\n", m,
              times[0], times[1], times[1] / times[0], plan.kernel().name().c_str());
}

}  // namespace

int main() {
  const Stream stream{Device{0}};
  const detail::ContextScope current(detail::context_of(stream.device().native_handle()));
  std::printf("%s\n", stream.device().name().c_str());
  compare_bandwidth(stream);
  for (const int m : {1, 8, 32, 64, 256, 1024}) compare_fp4(stream, m);
}
