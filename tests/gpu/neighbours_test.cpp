// Beside other code that captures graphs, and has its own streams, contexts and pools.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <chrono>
#include <future>
#include <kbuild/kernels.hpp>
#include <optional>
#include <thread>

#include "their_capture.hpp"

using namespace kbuild;

/// The tests start where there is no driver, so they cannot link it.
#define DRIVER(call) \
  reinterpret_cast<decltype(&(call))>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), #call))

namespace {

template <class Work>
void on_another_thread(Work work) {
  std::async(std::launch::async, work).get();
}

constexpr const char* slow_setter = "by_nvrtc::launches::slowly_set";

/// Takes the memory that was just freed, if that is possible, and zeroes it.
bool freed_under_its_kernel(const int* freed, StreamView busy, StreamView other) {
  const auto next = Buffer<int>::zeroed(1, other);
  other.synchronize();
  return next.native_handle() == freed && !busy.query();
}

}  // namespace

// Only a refusal tells that the null stream would wait for a capture.
TEST_CASE_FIXTURE(TheirCapture, "someone else's capture survives what kbuild makes and destroys" *
                                    doctest::test_suite("refused by the driver")) {
  struct Things {
    Things() { load_kernel("portable::annotated::saxpy").launch(stream, 1, 1, own, own); }
    Stream stream{Device{0}};
    Buffer<float> own{std::vector{1.0F}, stream};
    Buffer<int> on_null_stream{1, StreamView::null_stream(stream.device())};
    Pinned<int> pinned{1, stream.device()};
    Graph graph = Graph::capture(stream, [&] { own.zero(); });
  };
  std::optional<Things> here(std::in_place), there(std::in_place);
  Buffer<int> unused(1, theirs), out(std::vector{1}, theirs);
  capture([&] {
    here.reset();
    unused = {};
    on_another_thread([&] {
      there.reset();
      const Things made_meanwhile;
      device.release_unused_memory();
    });
    CHECK_ERROR(capture, "outside the capture", theirs.synchronize());
    out.zero();
  });
  CHECK(out.to_host()[0] == 1);
  replay();
  CHECK(out.to_host()[0] == 0);
}

// compute-sanitizer itself ends every capture when any code is unloaded.
TEST_CASE_FIXTURE(TheirCapture, "someone else's capture survives a Loader's end" *
                                    doctest::test_suite("unloading")) {
  std::optional<Loader> here(std::in_place), there(std::in_place);
  for (Loader* each : {&*here, &*there}) each->load(slow_setter).prepare(device);
  capture([&] {
    here.reset();
    on_another_thread([&] { there.reset(); });
  });
}

TEST_CASE_FIXTURE(TheirCapture, "someone else's graph keeps its scratch memory and its kernels") {
  const Buffer<float> ones(std::vector(1 << 20, 1.0F), theirs);
  auto total = Buffer<float>::zeroed(1, theirs);
  capture([&] {
    kbuild_kernels::sum(theirs, ones, total);
    const Buffer<float> scratch = total.clone();
    Loader().load("by_nvcc::annotated::saxpy").launch(theirs, 1, 2, scratch, total);
  });
  device.release_unused_memory();
  const Buffer<float> later(std::vector(4096, 5.0F), theirs);
  for (int i = 0; i < 3; ++i) replay();
  CHECK(total.to_host()[0] == 3 << 20);
  CHECK(later.to_host() == std::vector(4096, 5.0F));
}

TEST_CASE_FIXTURE(TheirCapture, "a graph's memory is freed after the graph") {
  constexpr std::size_t bytes = std::size_t{1} << 30;
  capture([&] { Buffer<char>::zeroed(bytes, theirs); });
  replay();
  const std::size_t while_held = device.free_memory();
  destroy_graph();
  // The driver reports the graph's end from a thread of its own.
  const auto is_freed = [&] { return device.free_memory() > while_held + bytes / 2; };
  for (int i = 0; i < 1000 && !is_freed(); ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  CHECK(is_freed());
}

TEST_CASE_FIXTURE(TheirCapture, "memory from a cudaMallocAsync in the capture is viewed") {
  Buffer<float> out(std::vector{3.0F}, theirs);
  const Kernel saxpy = loader.load("by_nvrtc::annotated::saxpy");
  capture([&] {
    void* memory = nullptr;
    CHECK(cudaMallocAsync(&memory, sizeof(float), theirs.native_handle()) == cudaSuccess);
    const BufferView<float> view(static_cast<float*>(memory), 1, theirs);
    CHECK_ERROR(out_of_range, "ends after",
                BufferView<float>(view.native_handle(), 1 << 30, theirs));
    view.copy_from(out);
    saxpy.launch(theirs, 1, 2, view.native_handle(), out);
    CHECK(cudaFreeAsync(memory, theirs.native_handle()) == cudaSuccess);
  });
  replay();
  CHECK(out.to_host()[0] == 9);
}

GPU_TEST("a buffer on one thread's default stream is read and freed in order from another") {
  REQUIRE(cudaSetDevice(0) == cudaSuccess);
  const StreamView mine(cudaStreamPerThread);
  auto x = Buffer<int>::zeroed(1, mine);
  loader.load(slow_setter).launch(one_thread, mine, 7, x);
  on_another_thread([&] { CHECK(x.to_host()[0] == 7); });

  const int* address = x.native_handle();
  loader.load(slow_setter).launch(one_thread, mine, 8, x);
  on_another_thread([&] { x = {}; });
  CHECK(!freed_under_its_kernel(address, mine, stream));

  Buffer<int> y(1, StreamView(nullptr));
  loader.load(slow_setter).launch(one_thread, StreamView(cudaStreamLegacy), 9, y);
  CHECK(y.to_host()[0] == 9);
}

GPU_TEST("a green context has its own multiprocessors, and its primary context's buffers") {
  CUdevResource whole{}, part{};
  unsigned groups = 1;
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  CUcontext context = nullptr;
  REQUIRE(DRIVER(cuDeviceGetDevResource)(0, &whole, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS);
  REQUIRE(DRIVER(cuDevSmResourceSplitByCount)(&part, &groups, &whole, nullptr, 0, 16) ==
          CUDA_SUCCESS);
  REQUIRE(DRIVER(cuDevResourceGenerateDesc)(&description, &part, 1) == CUDA_SUCCESS);
  REQUIRE(DRIVER(cuGreenCtxCreate)(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM) ==
          CUDA_SUCCESS);
  REQUIRE(DRIVER(cuCtxFromGreenCtx)(&context, green) == CUDA_SUCCESS);
  auto x = Buffer<int>::zeroed(1, stream);
  {
    const Stream small{Device::from_context(context)};
    CHECK(small.device().limits().multiprocessors == static_cast<int>(part.sm.smCount));
    CHECK(StreamView(small.native_handle()).device() == small.device());
    x.hand_over(small);
    loader.load(slow_setter).launch(one_thread, small, 7, x);
    device.release_unused_memory();
    CHECK_MESSAGE(small.query(), "waiting for all work covers green contexts");
    x.hand_over(stream);
  }
  CHECK(DRIVER(cuGreenCtxDestroy)(green) == CUDA_SUCCESS);
  CHECK(x.to_host()[0] == 7);
}

GPU_TEST("freed memory is kept in our own pool, until anyone needs it") {
  constexpr std::size_t bytes = std::size_t{2} << 30;
  const auto driver_free = [] {
    std::size_t free = 0, total = 0;
    REQUIRE(cudaMemGetInfo(&free, &total) == cudaSuccess);
    return free;
  };
  const auto use_and_free = [&] {
    Buffer<char> used(bytes, stream);
    used = {};
    stream.synchronize();
  };
  device.release_unused_memory();
  const std::size_t at_first = driver_free();
  use_and_free();
  CHECK(driver_free() < at_first - bytes / 2);
  CHECK(device.free_memory() > at_first - bytes / 2);
  device.release_unused_memory();
  CHECK(driver_free() > at_first - bytes / 2);

  use_and_free();
  void* nearly_all = nullptr;
  CHECK(cudaMalloc(&nearly_all, at_first - bytes / 2) == cudaSuccess);
  cudaFree(nearly_all);

  cudaMemPool_t shared = nullptr;
  std::uint64_t threshold = 1;
  REQUIRE(cudaDeviceGetMemPool(&shared, 0) == cudaSuccess);
  cudaMemPoolGetAttribute(shared, cudaMemPoolAttrReleaseThreshold, &threshold);
  CHECK(threshold == 0);
}

GPU_TEST("a view ends where a reservation's mappings do") {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  constexpr std::size_t piece = 2 << 20;
  CUdeviceptr start = 0;
  REQUIRE(DRIVER(cuMemAddressReserve)(&start, 5 * piece, 0, 0, 0) == CUDA_SUCCESS);
  for (const std::size_t place : {0, 1, 3}) {
    CUmemGenericAllocationHandle memory = 0;
    REQUIRE(DRIVER(cuMemCreate)(&memory, piece, &properties, 0) == CUDA_SUCCESS);
    REQUIRE(DRIVER(cuMemMap)(start + place * piece, piece, 0, memory, 0) == CUDA_SUCCESS);
    REQUIRE(DRIVER(cuMemSetAccess)(start + place * piece, piece, &access, 1) == CUDA_SUCCESS);
    DRIVER(cuMemRelease)(memory);
  }
  auto* const bytes = reinterpret_cast<char*>(start);
  CHECK(BufferView<char>(bytes + 8, 2 * piece - 8, stream).to_host().size() == 2 * piece - 8);
  CHECK_THROWS_AS(BufferView<char>(bytes + 8, 2 * piece - 7, stream), Error);
  CHECK_THROWS_AS(BufferView<char>(bytes, 4 * piece, stream), Error);
  CHECK_THROWS_AS(BufferView<char>(bytes + 2 * piece, 1, stream), Error);
  for (const std::size_t place : {0, 1, 3}) DRIVER(cuMemUnmap)(start + place * piece, piece);
  DRIVER(cuMemAddressFree)(start, 5 * piece);
}
