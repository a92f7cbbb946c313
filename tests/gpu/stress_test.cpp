#include <malloc.h>

#include <thread>

#include "fixture.hpp"

using namespace kbuild;

namespace {

/// Runs `work` once to warm up, and requires that running it again leaves memory level.
template <class Work>
void check_level(Device device, Work work) {
  work();
  const auto host_bytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  const auto host = static_cast<long>(host_bytes());
  const auto free = static_cast<long>(device.free_memory());
  work();
  const long host_growth = static_cast<long>(host_bytes()) - host;
  const long device_growth = free - static_cast<long>(device.free_memory());
  MESSAGE("host memory grew by ", host_growth, " bytes, and device memory by ", device_growth);
  CHECK(host_growth < 256 << 10);
  CHECK(device_growth <= 2 << 20);
}

}  // namespace

TEST_SUITE("stress") {
  GPU_TEST("a million launches from eight threads") {
    constexpr int each = 125000;
    const Kernel saxpy = loader.load("by_nvrtc::annotated::saxpy");
    const Buffer<float> one(std::vector{1.0F}, stream);
    std::vector<Buffer<float>> counts;
    for (int i = 0; i < 8; ++i)
      one.share_with(counts.emplace_back(Buffer<float>::zeroed(1, Stream{device})).stream());
    check_level(device, [&] {
      std::vector<std::jthread> threads;
      threads.reserve(counts.size());
      for (Buffer<float>& count : counts) {
        threads.emplace_back([&] {
          for (int i = 0; i < each; ++i) saxpy.launch(count.stream(), 1, 1, one, count);
          count.stream().synchronize();
        });
      }
    });
    for (const Buffer<float>& count : counts) CHECK(count.to_host()[0] == 2 * each);
  }

  GPU_TEST("ten thousand cycles of load and unload") {
    int fresh = 0;
    check_level(device, [&] {
      for (int i = 0; i < 10000; ++i) {
        const Kernel count = Loader().load("by_nvrtc::shared_state::count");
        count.launch(one_thread, stream);
        if (count.read_variable<int>("calls", stream) == 1) ++fresh;
      }
    });
    CHECK(fresh == 20000);
  }
}
