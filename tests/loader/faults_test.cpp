#include <kbuild/invoke.hpp>

#include "fixture.hpp"

using namespace kbuild;

namespace {

void use_everything(Loader& loader, StreamView stream) {
  const Device device = stream.device();
  const Kernel saxpy = loader.load("fixtures::annotated::saxpy");
  const Stream other(Device::from_context(fake::create_context(2)));
  const Stream second(device, -1);
  Buffer<float> x(std::vector<float>(4), stream);
  Buffer<float> y = x.clone();
  Buffer<float>::zeroed(4, other).copy_from(x);
  Pinned<float> pinned(4, device);
  x.share_with(second);
  y.hand_over(second);
  const Event event(device);
  event.record(stream);
  second.wait(event);
  Graph::capture(second, [&] {
    saxpy.launch({.grid = 16, .cluster = 16, .shared_bytes = 50000}, second, 4, 1, x, y);
    y.download_async(pinned);
  }).launch(second);
  event.milliseconds_since(event);
  saxpy.occupancy(device, saxpy.suggested_block_size(device));
  loader.load("fixtures::shared_state::count").write_variable("calls", 1, stream);
  invoke(saxpy, stream, {1, 1, Tensor(std::vector<float>(1)), Output{}});
}

}  // namespace

TEST_CASE("a failure of each driver call in turn leaks nothing, and leaves the objects usable") {
  const Device device{0};
  int failures = 0;
  for (bool failed = true; failed; ++failures) {
    INFO("after ", failures, " calls");
    const Clean clean;
    const Stream stream{device};
    Loader loader;
    fake::fail_after(failures);
    try {
      use_everything(loader, stream);
    } catch (const Error& error) {
      CHECK_HAS(error.what(), "CUDA_ERROR_FAKE");
    }
    failed = fake::has_failed();
    fake::reset();
    CHECK_NOTHROW(use_everything(loader, stream));
  }
  CHECK(failures > 100);
}
