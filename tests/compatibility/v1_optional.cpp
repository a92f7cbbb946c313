// kbuild::kernels and kbuild::cublas as release 1.0 has them.
#include <doctest/doctest.h>

#include <kbuild/cublas.hpp>
#include <kbuild/kernels.hpp>

using namespace kbuild;
using namespace kbuild_kernels;

/// cuBLAS needs a real GPU, so this is only compiled and linked.
cublasContext* multiply(StreamView stream, BufferView<BFloat16> a, BufferView<float> c) {
  const Cublas cublas(stream);
  cublas.matmul({.m = 1, .n = 1, .k = 1}, a, a, c);
  cublas.matmul(MatmulShape{1, 1, 1}, a.as<Half>(), a.as<Half>(), c, 1);
  return cublas.native_handle();
}

TEST_CASE("the shipped kernels of 1.0 take their calls") {
  const Stream stream{Device{0}};
  Buffer<float> f(32, stream);
  Buffer<Half> h(32, stream);
  Buffer<BFloat16> b(32, stream);
  elementwise::add(stream, 32, f, f, f);
  elementwise::saxpy(stream, 32, 2, f, f);
  elementwise::cast_f32_to_f16(stream, 32, f, h);
  elementwise::cast_f32_to_bf16(stream, 32, f, b);
  elementwise::cast_f16_to_f32(stream, 32, h, f);
  elementwise::cast_f16_to_bf16(stream, 32, h, b);
  elementwise::cast_bf16_to_f32(stream, 32, b, f);
  elementwise::cast_bf16_to_f16(stream, 32, b, h);
  sum(stream, f, f);
  rows::softmax_f32(stream, 1, 32, f, f);
  rows::softmax_bf16(stream, 1, 32, b, b);
  rows::rms_norm_f32(stream, 1, 32, 1e-6, f, f, f);
  rows::rms_norm_bf16(stream, 1, 32, 1e-6, b, b, b);

  const Fp4MatmulPlan plan(
      stream, {.groups = 1, .matrices = 1, .m = 1, .n = 1, .k = 32, .broadcast_input = false});
  const Fp4MatmulPlan::Sizes& sizes = plan.sizes();
  Buffer<std::uint8_t> values(sizes.a, stream);
  Buffer<Float8E4M3> scales(sizes.a_scales, stream);
  const Buffer<std::int32_t> indices(sizes.indices, stream);
  fp4::quantize_f32(stream, 1, 1, 32, 1, f, values, scales);
  fp4::quantize_bf16(stream, 1, 1, 32, 1, b, values, scales);
  plan.execute(stream, {.a = values,
                        .a_scales = scales,
                        .b = values,
                        .b_scales = scales,
                        .alphas = f.slice(0, sizes.alphas),
                        .indices = indices,
                        .c = b.slice(0, sizes.c)});
  CHECK((sizes.b == 16 && sizes.b_scales == 512 &&
         plan.kernel().name().starts_with("kbuild_kernels::fp4::")));
}
