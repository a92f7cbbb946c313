// Beside other code that captures graphs, and has its own streams and contexts.
#include <cuda.h>

#include <future>
#include <optional>
#include <thread>
#include <utility>

#include "fixture.hpp"

using namespace kbuild;
using Floats = std::vector<float>;

namespace {

template <class Work>
void on_another_thread(Work work) {
  std::async(std::launch::async, work).get();
}

/// A program that uses the driver itself.
struct Neighbour : Gpu {
  Neighbour() {
    cuCtxPushCurrent(device.native_handle());
    cuStreamCreateWithPriority(&handle, CU_STREAM_DEFAULT, 0);
  }
  Neighbour(const Neighbour&) = delete;
  Neighbour& operator=(const Neighbour&) = delete;
  ~Neighbour() {
    destroy_graph();
    if (handle != nullptr) cuStreamDestroy(handle);
    CUcontext popped = nullptr;
    cuCtxPopCurrent(&popped);
  }

  StreamView theirs() const { return StreamView(handle); }

  /// Captures once in each mode, and requires that the capture survives.
  template <class Record>
  void capture(Record record) {
    CUstreamCaptureMode mode{};
    SUBCASE("global") { mode = CU_STREAM_CAPTURE_MODE_GLOBAL; }
    SUBCASE("thread-local") { mode = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL; }
    SUBCASE("relaxed") { mode = CU_STREAM_CAPTURE_MODE_RELAXED; }
    cuStreamBeginCapture(handle, mode);
    CHECK_NOTHROW(record());
    CUgraph graph = nullptr;
    REQUIRE(cuStreamEndCapture(handle, &graph) == CUDA_SUCCESS);
    cuGraphInstantiateWithFlags(&executable, graph, 0);
    cuGraphDestroy(graph);
  }
  void replay() const { cuGraphLaunch(executable, handle); }
  void destroy_graph() {
    if (executable != nullptr) cuGraphExecDestroy(std::exchange(executable, nullptr));
    device.release_unused_memory();
  }

  CUstream handle = nullptr;
  CUgraphExec executable = nullptr;
};

}  // namespace

#define NEIGHBOUR_TEST(name) TEST_CASE_FIXTURE(Neighbour, name)

NEIGHBOUR_TEST("someone else's capture survives whatever kbuild destroys, on any thread") {
  struct Things {
    Loader loader;
    Kernel kernel = loader.load("fixtures::annotated::saxpy");
    Stream stream{Device{0}};
    Buffer<int> own{1, stream};
    Buffer<int> on_null_stream{1, StreamView::null_stream(stream.device())};
    Buffer<int> without_pool{1, Stream{Device{2}}};
    Pinned<int> pinned{1, stream.device()};
    Graph graph = Graph::capture(stream, [] {});
  };
  std::optional<Things> here(std::in_place), there(std::in_place);
  Buffer<int> on_their_stream(1, theirs());
  capture([&] {
    here.reset();
    on_their_stream = {};
    on_another_thread([&] { there.reset(); });
    on_another_thread([] { Things(); });
  });
}

NEIGHBOUR_TEST("someone else's graph keeps its kernels and memory, and then lets go of them") {
  fake::settings().on_launch = [](const fake::Launch& launch) { CHECK(launch.grid[0] == 1); };
  x.share_with(theirs());
  Pinned<float> result(4, device);
  const std::size_t before = fake::live_objects();
  capture([&] {
    Buffer<float> scratch(4, theirs());
    scratch.copy_from(x);
    Loader().load("fixtures::annotated::saxpy").launch(theirs(), 4, 1, x, scratch);
    scratch.download_async(result);
  });
  device.release_unused_memory();
  CHECK_MESSAGE(fake::live_objects() == before + 3, "the graph, the scratch and the library");
  replay();
  CHECK(result[3] == 4);
  destroy_graph();
  CHECK(fake::live_objects() == before);
  x = {};
}

NEIGHBOUR_TEST("a graph's buffer may outlive the stream that it was made on") {
  Buffer<float> kept(4, theirs());
  capture([&] { kept.zero(); });
  kept = {};
  cuStreamDestroy(std::exchange(handle, nullptr));
  const std::size_t before = fake::live_objects();
  destroy_graph();
  CHECK(fake::live_objects() == before - 2);
}

NEIGHBOUR_TEST("memory that a capture allocated is viewed, up to its end") {
  capture([&] {
    CUdeviceptr address = 0;
    cuMemAllocAsync(&address, 4 * sizeof(float), handle);
    auto* memory = reinterpret_cast<float*>(address);
    BufferView<float>(memory + 1, 3, theirs()).zero();
    CHECK_ERROR(out_of_range, "ends after 3", BufferView<float>(memory + 1, 4, theirs()));
    float host = 0;
    CHECK_ERROR(host_pointer, "host memory", BufferView<float>(&host, 1, theirs()));
  });
}

NEIGHBOUR_TEST("what would ruin a capture is refused before the driver sees it") {
  const Graph graph = Graph::capture(stream, [] {});
  const StreamView null = StreamView::null_stream(device);
  Buffer<float> on_null(4, null), on_theirs(4, theirs());
  capture([&] {
    CHECK_ERROR(capture, "outside the capture", theirs().synchronize());
    CHECK_ERROR(capture, "outside the capture", theirs().query());
    CHECK_ERROR(capture, "upload_async", on_theirs.to_host());
    CHECK_ERROR(capture, "cannot launch the graph", graph.launch(theirs()));
    CHECK_ERROR(capture, "the null stream waits", null.synchronize());
    CHECK_ERROR(capture, "the null stream waits", on_null.zero());
    CHECK_ERROR(capture, "the null stream waits", on_null.to_host());
    CHECK_ERROR(capture, "the null stream waits", Event(device).record(null));
    CHECK_ERROR(capture, "the null stream waits", saxpy.launch(null, 4, 1, on_null, on_null));
    on_theirs.copy_from(x);
  });
}

NEIGHBOUR_TEST("each thread's default stream is its own") {
  const StreamView mine(CU_STREAM_PER_THREAD);
  Buffer<float> out(Floats(4), mine);
  float* memory = out.native_handle();
  const BufferView<float> view(memory, 4, mine);
  fake::settings().on_launch = [&](const fake::Launch&) { ++memory[0]; };
  saxpy.launch(mine, 4, 1, out, out);
  on_another_thread([&] { CHECK(out.to_host()[0] == 1); });
  saxpy.launch(mine, 4, 1, out, out);
  on_another_thread([&] {
    CHECK(view.to_host()[0] == 2);
    CHECK_ERROR(wrong_stream, "belongs to another thread's default stream",
                saxpy.launch(mine, 4, 1, out, out));
    saxpy.launch(out.stream(), 4, 1, out, out);
  });

  bool ran_before_the_free = false;
  const std::size_t before = fake::live_objects();
  fake::settings().on_launch = [&](const fake::Launch&) {
    ran_before_the_free = fake::live_objects() == before;
  };
  saxpy.launch(mine, 4, 1, out, out);
  on_another_thread([&] { out = {}; });
  CHECK(ran_before_the_free);
  CHECK(fake::live_objects() == before - 1);
}

NEIGHBOUR_TEST("the null stream and the legacy stream are one") {
  const StreamView null(nullptr), legacy(CU_STREAM_LEGACY);
  CHECK(null == legacy);
  CHECK(null != StreamView(CU_STREAM_PER_THREAD));
  CHECK(null != StreamView::null_stream(Device{1}));
  Buffer<float> a(4, null), b(4, legacy);
  saxpy.launch(null, 4, 1, a, b);
  saxpy.launch(legacy, 4, 1, a, b);
  CHECK_ERROR(capture, "the null stream", Graph::capture(legacy, [] {}));
}

GPU_TEST("a green context has its own multiprocessors, and its primary context's memory") {
  const Device green = Device::from_context(fake::create_context(0, 4));
  CHECK(green.limits().multiprocessors == 4);
  CHECK(device.limits().multiprocessors == 10);
  const Stream part{green};
  x.share_with(part);
  y.hand_over(part);
  saxpy.launch(part, 4, 1, x, y);
  Buffer<float> on_null(4, StreamView::null_stream(device));
  CHECK_ERROR(wrong_stream, "argument 4",
              saxpy.launch(StreamView::null_stream(green), 0, 1, x, on_null));
}

GPU_TEST("freed memory is kept for the next buffer, up to a limit, and given back on request") {
  device.release_unused_memory();
  const std::size_t others = fake::spare_in_pools();
  const std::size_t free_at_first = device.free_memory();
  const auto spare_after = [&](std::size_t bytes) {
    Buffer<char> used(bytes, stream);
    used = {};
    stream.synchronize();
    return fake::spare_in_pools() - others;
  };
  CHECK(spare_after(1 << 20) == 1 << 20);
  CHECK(device.free_memory() == free_at_first + (1 << 20));
  const Buffer<char> weights(512 << 20, stream);
  CHECK(spare_after(1 << 20) == 1 << 20);
  CHECK(spare_after(512 << 20) <= device.total_memory() / 8);
  device.release_unused_memory();
  CHECK(fake::spare_in_pools() == others);

  spare_after(1 << 20);
  fake::fail_next("cuMemAllocFromPoolAsync", CUDA_ERROR_OUT_OF_MEMORY);
  const Buffer<char> under_pressure(1, stream);
  CHECK(fake::spare_in_pools() == others);
}

GPU_TEST("every error that needs a relaunch is a device fault") {
  for (const int status : {226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911}) {
    fake::fail_next("cuStreamSynchronize", status);
    CHECK_ERROR(device_fault, "unusable", stream.synchronize());
  }
}

GPU_TEST("one thread's JIT holds up neither a look-up nor another module's load") {
  std::promise<void> compiling, done;
  fake::settings().on_load = [&, waits = std::this_thread::get_id()](const void*) {
    if (std::this_thread::get_id() != waits) return;
    compiling.set_value();
    CHECK(done.get_future().wait_for(std::chrono::minutes(1)) == std::future_status::ready);
  };
  std::thread other([&] {
    compiling.get_future().wait();
    load("annotated::saxpy").launch(stream, 4, 1, x, y);
    load("shared_state::unrelated");
    done.set_value();
  });
  load("behaviours::bounded");
  other.join();
}
