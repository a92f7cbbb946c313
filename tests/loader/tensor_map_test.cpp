#include <cuda.h>

#include <kbuild/invoke.hpp>

#include "fixture.hpp"

using namespace kbuild;
using Format = TensorMapOptions::Format;
using Interleave = TensorMapOptions::Interleave;
using Swizzle = TensorMapOptions::Swizzle;

GPU_TEST("a tensor map reaches the kernel, innermost dimension first and with strides in bytes") {
  Buffer<Half> data(4096, stream);
  const TensorMap map(data, {.shape = {2, 10, 60},
                             .strides = {1024, 64, 1},
                             .box = {1, 4, 32},
                             .steps = {1, 2, 1},
                             .swizzle = Swizzle::bytes64,
                             .l2_promotion = TensorMapOptions::L2Promotion::bytes256,
                             .fill_with_nan = true});
  fake::TensorMap made{};
  fake::settings().on_launch = [&](const fake::Launch& launch) {
    made = argument<fake::TensorMap>(launch, 0);
  };
  load("structs::mapped").launch(stream, map, nullptr);
  CHECK(made.address == data.native_handle());
  CHECK(made.shape == std::array<std::uint64_t, 5>{60, 10, 2});
  CHECK(made.strides == std::array<std::uint64_t, 4>{128, 2048});
  CHECK(made.box == std::array<std::uint16_t, 5>{32, 4, 1});
  CHECK(made.steps == std::array<std::uint16_t, 5>{1, 2, 1});
  CHECK(made.type == CU_TENSOR_MAP_DATA_TYPE_FLOAT16);
  CHECK(made.swizzle == CU_TENSOR_MAP_SWIZZLE_64B);
  CHECK(made.l2_promotion == CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
  CHECK(made.fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA);
}

GPU_TEST("a tensor map is checked as its buffer is, and keeps its memory") {
  const Kernel mapped = load("structs::mapped");
  const TensorMap map(x, {.shape = {4}, .box = {4}});
  CHECK_ERROR(wrong_stream, "argument 1 (map)", mapped.launch(Stream{device}, map, nullptr));
  CHECK_ERROR(wrong_device, "argument 1 (map)", mapped.launch(Stream{Device{1}}, map, nullptr));
  CHECK_ERROR(argument_type, "the argument is a tensor map", saxpy.launch(stream, 4, 1, map, y));
  const std::size_t objects = fake::live_objects();
  x = Buffer<float>();
  CHECK(fake::live_objects() == objects);
  CHECK_NOTHROW(mapped.launch(stream, map, nullptr));
}

GPU_TEST("each rule of a tensor map has its own message") {
  Buffer<float> floats(4096, stream);
  Buffer<std::uint8_t> bytes(4096, stream);
  const auto refuses = [](const auto& buffer, const TensorMapOptions& options,
                          const char* message) {
    CHECK_ERROR(tensor_map, message, TensorMap(buffer, options));
  };
  const std::vector<Size> square{8, 8};
  const std::vector<Size> cube{8, 8, 8};
  refuses(floats, {}, "the shape has 0 dimensions");
  refuses(floats, {.shape = {1, 1, 1, 1, 1, 4}}, "the shape has 6 dimensions");
  refuses(floats, {.shape = square, .box = {8}}, "box has 1 item, but the shape has 2");
  refuses(floats, {.shape = {0, 8}, .box = square},
          "shape[0] is 0, but must be from 1 to 4294967296");
  refuses(floats, {.shape = square, .box = {257, 8}}, "box[0] is 257, but must be from 1 to 256");
  refuses(floats, {.shape = square, .box = square, .steps = {9, 1}}, "steps[0] is 9");
  refuses(floats, {.shape = square, .box = square, .steps = {1, 2}},
          "the innermost step must be 1");
  refuses(floats.slice(1, 64), {.shape = square, .box = square},
          "aligned to 16 bytes, but starts 4");
  refuses(floats, {.shape = {8, 7}, .box = square},
          "dimension 0 is 28 bytes, but must be a multiple of 16");
  refuses(floats, {.shape = square, .strides = {1LL << 38, 1}, .box = square}, "below 2^40");
  refuses(floats, {.shape = square, .strides = {1, 8}, .box = square},
          "the innermost stride must be 1");
  refuses(floats, {.shape = square, .strides = {4, 1}, .box = square}, "set allow_overlap");
  refuses(floats, {.shape = {65, 64}, .box = square},
          "spans 16640 bytes, but the buffer holds 16384");
  refuses(floats, {.shape = square, .box = {8, 3}},
          "innermost size is 12 bytes, but must be a multiple of 16");
  refuses(floats, {.shape = square, .box = {8, 16}, .swizzle = Swizzle::bytes32}, "spans only 32");
  refuses(floats, {.shape = square, .box = square, .interleave = Interleave::bytes16},
          "at least 3 dimensions");
  refuses(floats, {.shape = cube, .box = cube, .interleave = Interleave::bytes32},
          "needs the swizzle bytes32");
  refuses(floats.slice(4, 512), {.shape = cube, .box = cube, .interleave = Interleave::bytes32},
          "aligned to 32");
  refuses(floats, {.shape = {8, 8, 4}, .box = cube, .interleave = Interleave::bytes32},
          "a multiple of 32");
  refuses(floats, {.shape = square, .box = square, .format = Format::u4_align8},
          "this format needs u8");
  refuses(bytes, {.shape = {16}, .box = {16}, .fill_with_nan = true}, "fill_with_nan needs");
  refuses(bytes, {.shape = {33}, .box = {32}, .format = Format::u4_align8},
          "a multiple of 2, but it is 33");
  refuses(bytes, {.shape = {64}, .box = {128}, .format = Format::u6_align16}, "a multiple of 128");
  refuses(bytes, {.shape = {128}, .box = {64}, .format = Format::u4_align16},
          "must be 128, but it is 64");
  refuses(bytes,
          {.shape = {128},
           .box = {128},
           .format = Format::u4_align16,
           .swizzle = Swizzle::bytes128_atom64},
          "the swizzle must be none, bytes128 or");
  refuses(bytes,
          {.shape = {1, 1, 128},
           .box = {1, 1, 128},
           .format = Format::u6_align16,
           .interleave = Interleave::bytes16},
          "cannot be interleaved");
  CHECK(fake::count("cuTensorMapEncodeTiled") == 0);
  CHECK_NOTHROW(TensorMap(floats, {.shape = cube, .strides = {8, 64, 1}, .box = cube}));
  CHECK_NOTHROW(TensorMap(
      floats, {.shape = square, .strides = {0, 1}, .box = square, .allow_overlap = true}));
}

GPU_TEST("a tensor map says which GPUs have it") {
  const Stream older{Device{2}};
  CHECK_ERROR(unsupported, "needs sm_90 or later",
              TensorMap(Buffer<float>(4, older), {.shape = {4}, .box = {4}}));
  CHECK_ERROR(unsupported, "sm_100",
              TensorMap(x, {.shape = {4}, .box = {4}, .swizzle = Swizzle::bytes128_atom32}));
}

GPU_TEST("the invoker makes a tensor map of a guarded buffer") {
  fake::settings().on_launch = [](const fake::Launch& launch) {
    const auto map = argument<fake::TensorMap>(launch, 0);
    static_cast<float*>(map.address)[map.shape[0]] = 9;
  };
  const Invocation invocation = invoke(
      load("structs::mapped"), stream,
      {HostArgument::tensor_map(Tensor(Type::of<float>(), {2, 4}), {.box = {1, 4}}), nullptr});
  CHECK(invocation["map"].element_text(4) == "9");
}
