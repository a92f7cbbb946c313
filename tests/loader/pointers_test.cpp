// Plain pointers and streams, as a program that is being ported has them.
#include <cuda.h>

#include <fixtures/kernels.hpp>

#include "fixture.hpp"

using namespace kbuild;
using Floats = std::vector<float>;

namespace grid {
struct Cell;
}

GPU_TEST("a plain pointer and a plain stream go wherever a buffer and a stream do") {
  CUstream handle = stream.native_handle();
  const float* in = x.native_handle();
  float* out = y.native_handle();
  fake::settings().on_launch = run_saxpy;
  saxpy.launch(handle, 4, 1, in, out);
  saxpy.launch({.grid = 1}, handle, 2, 1, out, out + 2);
  CHECK(y.to_host() == Floats{11, 22, 44, 66});
  CHECK(Buffer<int>::zeroed(1, handle).stream() == stream);
}

TEST_CASE("typed functions take plain pointers of the right type only") {
  const Stream stream{Device{0}};
  Buffer<float> x(4, stream);
  fixtures::annotated::saxpy({2, 64}, stream.native_handle(), 4, 1, x.native_handle(),
                             x.native_handle());
  CHECK(std::is_convertible_v<const float*, detail::Readable<"f32">>);
  CHECK(std::is_convertible_v<void*, detail::Writable<"">>);
  CHECK(!std::is_convertible_v<const float*, detail::Writable<"f32">>);
  CHECK(!std::is_convertible_v<double*, detail::Readable<"f32">>);
  CHECK(!std::is_convertible_v<void*, detail::Readable<"f32">>);
}

GPU_TEST("a plain pointer is held to its type, its constness and its allocation") {
  float* out = y.native_handle();
  const auto launch = [&](int n, auto in, auto to) { saxpy.launch(stream, n, 1, in, to); };
  CHECK_ERROR(element_type, "the pointer is to i32", launch(4, reinterpret_cast<int*>(out), out));
  CHECK_ERROR(element_type, "the pointer is to void", launch(4, static_cast<void*>(out), out));
  CHECK_ERROR(const_buffer, "the pointer is to const",
              launch(4, out, static_cast<const float*>(out)));
  CHECK_ERROR(extent, "needs n = 4 elements, but its allocation ends after 3",
              launch(4, out + 1, out));
  CHECK_ERROR(negative_extent, "n = -1", launch(-1, out, out));
  Floats host(4);
  CHECK_ERROR(host_pointer, "argument 3 (x): the pointer is to ordinary host memory",
              launch(4, host.data(), out));
  Buffer<float> elsewhere(4, Stream{Device{1}});
  CHECK_ERROR(wrong_device, "on device 1", launch(4, elsewhere.native_handle(), out));
  CHECK_ERROR(null_pointer, "only after a '?'", launch(4, static_cast<float*>(nullptr), out));
  CHECK_ERROR(argument_type, "a pointer to f32", saxpy.launch(stream, out, 1, out, out));
  CHECK_NOTHROW(launch(0, static_cast<float*>(nullptr), out + 4));
  CHECK_ERROR(host_pointer, "host memory",
              load("behaviours::bounded").launch({.grid = 1, .block = 1}, stream, host.data()));
}

GPU_TEST("an exact extent only has to fit, and a type may be only declared") {
  const Kernel weigh = load("annotated::grid::weigh");
  const Type& cell = Type::named("grid::Cell", 16, 8);
  Buffer<double> memory(8, stream);
  void* raw = memory.native_handle();
  const auto launch = [&](int rows) {
    weigh.launch(stream, Argument::value(&cell, cell), static_cast<const grid::Cell*>(raw), rows, 1,
                 raw, memory);
  };
  CHECK_NOTHROW(launch(3));
  CHECK_ERROR(extent, "rows * cols = 5 elements, but its allocation ends after 4", launch(5));
}

GPU_TEST("reserved addresses count only as far as they are mapped") {
  CUdeviceptr address = 0;
  cuCtxPushCurrent(device.native_handle());
  cuMemAlloc(&address, 1024);
  auto* const reserved = reinterpret_cast<float*>(address);
  fake::settings().mappings = 3;
  CHECK(BufferView<float>(reserved + 1, 11, stream).size() == 11);
  CHECK_ERROR(out_of_range, "ends after 11", BufferView<float>(reserved + 1, 12, stream));
  CHECK_ERROR(out_of_range, "ends after 0", BufferView<float>(reserved + 12, 1, stream));
  CHECK_NOTHROW(saxpy.launch(stream, 12, 1, reserved, reserved));
  CHECK_ERROR(extent, "ends after 12", saxpy.launch(stream, 13, 1, reserved, reserved));
  CHECK_NOTHROW(saxpy.launch(stream, 4, 1, reserved + 8, reserved));
  fake::settings().mappings = 2;
  CHECK_ERROR(extent, "ends after 0", saxpy.launch(stream, 4, 1, reserved + 8, reserved));
  CHECK_ERROR(extent, "ends after 8", saxpy.launch(stream, 12, 1, reserved, reserved));
  cuMemFree(address);
  CHECK_ERROR(host_pointer, "freed", saxpy.launch(stream, 1, 1, reserved, reserved));
  CUcontext popped = nullptr;
  cuCtxPopCurrent(&popped);
}
