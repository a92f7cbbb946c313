#include <sys/wait.h>
#include <unistd.h>

#include <optional>
#include <thread>
#include <utility>

#include "fixture.hpp"

using namespace kbuild;

GPU_TEST("many threads load, share, capture and launch at once") {
  std::vector<std::thread> threads(8);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      const Stream own{device};
      x.share_with(own);
      for (int i = 0; i < 50; ++i) {
        Buffer<float> out(4, own);
        saxpy.launch({.shared_bytes = 50000}, own, 4, 1, x, out);
        Graph::capture(own, [&] { load("annotated::off_by_one").launch(own, 4, out); }).launch(own);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(fake::count("cuLaunchKernelEx") == 800);
  CHECK(fake::count("cuLibraryLoadData") == 2);
}

GPU_TEST("a kernel outlives its loader, and a buffer its stream") {
  loader = Loader();
  Buffer<float> orphan(4, Stream{device});
  saxpy.launch(orphan.stream(), 4, 1, orphan, orphan);
  CHECK(fake::count("cuLibraryUnload") == 0);
  saxpy = Kernel();
  CHECK(fake::count("cuLibraryUnload") == 1);
}

GPU_TEST("what was moved from says so") {
  const Stream taken = std::move(stream);
  CHECK_ERROR(moved_from, "the stream", stream.synchronize());  // NOLINT(bugprone-use-after-move)
  CHECK_ERROR(moved_from, "the kernel", Kernel().launch(taken));
}

TEST_CASE("static objects are destroyed at exit without a crash") {
  static std::optional<Buffer<float>> buffer;  // made first, so it is destroyed last
  static const Kernel kernel = Loader().load("fixtures::annotated::saxpy");
  static const Stream stream{Device{0}};
  buffer.emplace(4, stream);
  CHECK_NOTHROW(kernel.launch(stream, 4, 1, *buffer, *buffer));
}

GPU_TEST("use after a fork is an error") {
  const pid_t child = fork();
  if (child == 0) {
    try {
      saxpy.launch(stream, 4, 1, x, y);
    } catch (const Error& error) {
      x = {};
      saxpy = {};
      _exit(error.code() == ErrorCode::forked ? 0 : 1);
    }
    _exit(1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

GPU_TEST("use after a reset is an error, and kernels still work") {
  const Stream old{Device{1}};
  Buffer<float> lost(4, old);
  saxpy.launch(old, 4, 1, lost, lost);
  fake::reset_device(1);
  CHECK_ERROR(device_reset, "was reset", saxpy.launch(old, 4, 1, lost, lost));

  const Stream fresh{Device{1}};
  Buffer<float> found(4, fresh);
  CHECK_ERROR(device_reset, "was reset", lost.to_host());
  CHECK_ERROR(wrong_context, "argument 3", saxpy.launch(fresh, 4, 1, lost, found));
  saxpy.launch(fresh, 4, 1, found, found);

  // A pool's memory survives the reset, and is freed at the next chance.
  const std::size_t before = fake::live_objects();
  lost = {};
  found = Buffer<float>(4, fresh);
  CHECK(fake::live_objects() == before - 1);
}
