#include <cmath>
#include <utility>

#include "fixture.hpp"

using namespace kbuild;

namespace grid {
struct Cell {
  double weight;
  int tag;
};
}  // namespace grid

namespace {

struct Pair {  // the kernel's is aligned to 16
  float low, high;
};
struct Tag {};
enum class Mode : unsigned char { add, multiply };

struct Weigh : Gpu {
  void launch(const Argument& given_cells, int rows, int cols, const Argument& given_raw) {
    weigh.launch(stream, grid::Cell{}, given_cells, rows, cols, given_raw, out);
  }

  Kernel weigh = load("annotated::grid::weigh");
  Buffer<grid::Cell> cells{8, stream};
  Buffer<std::byte> raw{128, stream};
  Buffer<double> out{1, stream};
};

}  // namespace

GPU_TEST("a right call reaches the driver with its values") {
  fake::settings().on_launch = run_saxpy;
  saxpy.launch(stream, 3, 2.0F, x, y);
  CHECK(y.to_host() == std::vector<float>{12, 24, 36, 40});
  saxpy.launch(stream, std::vector<Argument>{1, 1.0F, x.slice(3, 1), y.slice(3, 1)});
  CHECK(y.to_host()[3] == 44);
}

GPU_TEST("all the faults of a call are reported together, and the driver sees none") {
  Buffer<double> wide(1024, stream);
  Buffer<float> small(1000, stream);
  CHECK_THROWS_WITH(saxpy.launch(stream, 1024, 2.0F, wide, small),
                    "cannot launch fixtures::annotated::saxpy(i32 n, f32 a, const f32* x, f32* y)\n"
                    "  argument 3 (x): the kernel takes f32 elements, but the buffer holds f64\n"
                    "  argument 4 (y): needs n = 1024 elements, but the buffer holds 1000");
  CHECK_ERROR(argument_count, "takes 4 arguments, but the call has 3",
              saxpy.launch(stream, 4, x, y));
  CHECK(fake::count("cuLaunchKernelEx") == 0);
}

GPU_TEST("a scalar converts only where its value is kept") {
  float a = 0;
  fake::settings().on_launch = [&](const fake::Launch& launch) { a = argument<float>(launch, 1); };
  saxpy.launch(stream, std::size_t{4}, 0.1, x, y);
  CHECK(a == 0.1F);
  saxpy.launch(stream, short{4}, -3, x, y);
  CHECK(a == -3);
  saxpy.launch(stream, 4, Half::from(1.5), x, y);
  CHECK(a == 1.5F);
  CHECK_ERROR(scalar_range, "4294967296 does not fit i32",
              saxpy.launch(stream, 1UL << 32, 1, x, y));
  CHECK_ERROR(scalar_range, "16777217 has no exact value in f32",
              saxpy.launch(stream, 4, 16777217, x, y));
  CHECK_ERROR(scalar_range, "beyond the range of f32", saxpy.launch(stream, 4, 1e39, x, y));
  CHECK_ERROR(argument_type, "never converts to an integer", saxpy.launch(stream, 4.0, 1, x, y));
  CHECK_ERROR(argument_type, "takes f32, but the argument is a buffer",
              saxpy.launch(stream, 4, x, x, y));
  CHECK_ERROR(argument_type, "takes f32*, but the argument is i32",
              saxpy.launch(stream, 4, 1, x, 0));
  CHECK_ERROR(scalar_range, "2 does not fit bool", load("annotated::delete").launch(stream, 2, y));
}

GPU_TEST("a buffer must be live, writable where written, and not null") {
  CHECK_ERROR(const_buffer, "argument 4 (y)", saxpy.launch(stream, 4, 1, x, std::as_const(y)));
  CHECK_ERROR(null_pointer, "argument 3 (x)", saxpy.launch(stream, 4, 1, nullptr, y));
  CHECK_ERROR(negative_extent, "n = -1", saxpy.launch(stream, -1, 1, x, y));
  CHECK_ERROR(host_pointer, "only describes",
              saxpy.launch(stream, 4, 1, Argument::describe_buffer<float>(4), y));
  const Buffer<float> taken = std::move(x);
  CHECK_ERROR(moved_from, "argument 3 (x)",
              saxpy.launch(stream, 4, 1, x, y));  // NOLINT(bugprone-use-after-move)
}

TEST_CASE_FIXTURE(Weigh, "every clause of a contract is enforced") {
  CHECK(seen([&] { launch(cells, 2, 4, raw); }).shared_bytes == 16);
  launch(nullptr, 2, 4, raw.as<int>());
  CHECK_ERROR(extent, "exactly rows * cols = 6 elements, but the buffer holds 8",
              launch(cells, 2, 3, raw));
  CHECK_ERROR(extent, "64 / cols = 16 bytes, but the buffer holds 12",
              launch(cells, 2, 4, y.slice(0, 3)));
  CHECK_ERROR(misaligned, "16 bytes, but the buffer starts 4",
              launch(cells, 2, 4, raw.slice(4, 64)));
  CHECK_ERROR(requirement, "requires(rows != 13) does not hold with rows = 13",
              launch(nullptr, 13, 4, raw));
  CHECK_ERROR(division_by_zero, "64 / cols divides by zero with cols = 0",
              launch(nullptr, 1, 0, raw));
}

GPU_TEST("a struct matches by name, size and alignment") {
  Buffer<double> out(1, stream);
  const auto launch = [&](const Argument& pair, const Argument& mode) {
    load("layouts::padded")
        .launch({.grid = 1, .block = 1}, stream, 3, pair, 4, Tag{}, mode, true, out);
  };
  struct alignas(16) Bytes {
    float items[4];
  };
  CHECK_ERROR(struct_mismatch, "Pair is 16 bytes aligned to 16, but this program's is 8",
              launch(Pair{}, Mode::add));
  CHECK_ERROR(struct_mismatch, "takes Pair, but the argument is", launch(Bytes{}, Mode::add));
  CHECK_ERROR(argument_type, "takes Mode, but the argument is i32", launch(unchecked(Bytes{}), 0));
  CHECK_ERROR(argument_type, "takes 16 bytes", launch(unchecked(Pair{}), Mode::add));
  launch(unchecked(Bytes{}), Mode::add);
  CHECK(fake::count("cuLaunchKernelEx") == 1);
}

GPU_TEST("a buffer of another device, context or stream is refused") {
  const Stream other_device{Device{1}};
  const Stream other_context{Device::from_context(fake::create_context(0))};
  const Stream other{device};
  CHECK_ERROR(wrong_device, "on device 0 (Fake GPU), but the stream is on device 1",
              saxpy.launch(other_device, 4, 1, x, y));
  CHECK_ERROR(wrong_context, "belongs to context", saxpy.launch(other_context, 4, 1, x, y));
  CHECK_ERROR(wrong_stream, "hand_over(stream) or share_with(stream)",
              saxpy.launch(other, 4, 1, x, y));
  CHECK_ERROR(wrong_device, "cannot share", x.share_with(other_device));

  x.share_with(other);
  y.hand_over(other);
  CHECK(fake::count("cuStreamWaitEvent") == 2);
  saxpy.launch(other, 4, 1, x, y);
  CHECK_ERROR(wrong_stream, "argument 4 (y)", saxpy.launch(stream, 4, 1, x, y));
  x = {};
  CHECK_MESSAGE(fake::count("cuStreamWaitEvent") == 3, "freeing waits for the other stream");
}

TEST_CASE_FIXTURE(Clean, "a call is checked from descriptions, with no driver call") {
  const Signature signature = load_signature("fixtures::annotated::saxpy");
  const Argument floats = Argument::describe_buffer<float>(1000);
  CHECK(signature.check({}, 1000, 2.0F, floats, floats).grid.x.value() == 4);
  CHECK_ERROR(extent, "holds 1000", signature.check({}, 1001, 2.0F, floats, floats));
  CHECK_ERROR(misaligned, "alignment of 4",
              signature.check({}, 1, 2.0F, Argument::describe_buffer<float>(1, 4098), floats));
  CHECK(fake::calls().empty());
}

TEST_CASE("narrow floats round to nearest even, and every value comes back") {
  CHECK(Half::from(1 + 0x1p-11).bits == 0x3c00);
  CHECK(Half::from(1 + 0x3p-11).bits == 0x3c02);
  CHECK(Half::from(0x1p-24).bits == 1);
  CHECK(Half::from(65520).bits == 0x7c00);
  CHECK(BFloat16::from(-1).bits == 0xbf80);
  CHECK(static_cast<float>(Float8E4M3::from(1e9)) == 448);
  CHECK(static_cast<float>(Float8E5M2::from(1e9)) == 57344);
  int lost = 0;
  for (unsigned bits = 0; bits <= UINT16_MAX; ++bits) {
    const auto half = static_cast<float>(Half{static_cast<std::uint16_t>(bits)});
    const auto brain = static_cast<float>(BFloat16{static_cast<std::uint16_t>(bits)});
    if (!std::isnan(half) && Half::from(half).bits != bits) ++lost;
    if (!std::isnan(brain) && BFloat16::from(brain).bits != bits) ++lost;
  }
  CHECK(lost == 0);
}
