#include <numeric>
#include <stdexcept>
#include <thread>

#include "fixture.hpp"

using namespace kbuild;

GPU_TEST("copies, slices and pinned memory move the right bytes") {
  Buffer<int> x(std::vector{1, 2, 3, 4}, stream);
  Buffer<int> copy = x.clone();
  x.slice(0, 1).zero();
  x.upload(std::vector{9}, 3);
  Pinned<int> host(2, device);
  x.download_async(host, 2);
  copy.upload_async(host);
  stream.synchronize();
  CHECK(x.to_host() == std::vector{0, 2, 3, 9});
  CHECK(copy.to_host() == std::vector{3, 9, 3, 4});
  CHECK(device.free_memory() <= device.total_memory());
  CHECK(Stream(device, -1).priority() == -1);
}

GPU_TEST("handing over and sharing order the streams") {
  const Stream other{device};
  const Event start{device}, end{device};
  auto x = Buffer<int>::zeroed(1, stream);
  const Kernel slowly_set = loader.load("by_nvrtc::launches::slowly_set");
  start.record(stream);
  slowly_set.launch(one_thread, stream, 5, x);
  end.record(stream);
  x.hand_over(other);
  CHECK(x.to_host()[0] == 5);
  CHECK((end.query() && stream.query()));
  CHECK(end.milliseconds_since(start) > 0);

  slowly_set.launch(one_thread, other, 6, x);
  x.share_with(stream);
  Buffer<int> copy(1, stream);
  copy.copy_from(x);
  x = {};
  CHECK(copy.to_host()[0] == 6);
}

GPU_TEST("shared memory beyond 48 KB needs no step of the user's") {
  std::vector<int> values(20000);
  std::iota(values.begin(), values.end(), 0);
  Buffer<int> x(values, stream);
  loader.load(either_backend() + "launches::reverse")
      .launch({.grid = 1, .block = 256, .shared_bytes = x.size_bytes()}, stream, x.size(), x);
  std::reverse(values.begin(), values.end());
  CHECK(x.to_host() == values);
}

GPU_TEST("a cooperative launch synchronizes a grid of the size that occupancy gives") {
  const Kernel kernel = loader.load(either_backend() + "launches::count_blocks");
  const int threads = kernel.suggested_block_size(device);
  const int blocks = kernel.occupancy(device, threads) * device.limits().multiprocessors;
  auto arrived = Buffer<int>::zeroed(1, stream);
  Buffer<int> seen(blocks, stream);
  kernel.launch({.grid = blocks, .block = threads, .cooperative = true}, stream, arrived, seen);
  CHECK(seen.to_host() == std::vector(blocks, blocks * threads));
}

GPU_TEST("clusters and dependent launches run, or are refused by name") {
  const std::string package = either_backend();
  auto x = Buffer<int>::zeroed(1, stream);
  const auto chain = [&] {
    loader.load(package + "launches::chained")
        .launch({.grid = 1, .block = 1, .programmatic = true}, stream, x);
  };
  if (!device.limits().clusters) {
    CHECK_ERROR(unsupported, "sm_90", chain());
    return;
  }
  for (int i = 0; i < 10; ++i) chain();
  CHECK(x.to_host()[0] == 10);
  Buffer<unsigned> size(1, stream);
  loader.load(package + "behaviours::clustered").launch({.grid = 4, .block = 1}, stream, size);
  CHECK(size.to_host()[0] == 2);
  for (const unsigned blocks : {4, 16}) {
    loader.load(package + "launches::cluster_size")
        .launch({.grid = 16, .block = 1, .cluster = blocks}, stream, size);
    CHECK(size.to_host()[0] == blocks);
  }
}

GPU_TEST("a graph holds a first launch, a scratch buffer and a module that nothing else does") {
  const Buffer<float> x(std::vector{1.0F}, stream);
  auto y = Buffer<float>::zeroed(1, stream);
  CHECK_THROWS_AS(Graph::capture(stream, [] { throw std::logic_error("no"); }), std::logic_error);
  const std::string package = either_backend();
  const Graph graph = Graph::capture(stream, [&] {
    const Buffer<float> scratch = x.clone();
    Loader().load(package + "annotated::saxpy").launch(stream, 1, 2, scratch, y);
  });
  CHECK(y.to_host()[0] == 0);
  for (int i = 0; i < 3; ++i) graph.launch(stream);
  CHECK(y.to_host()[0] == 6);
}

GPU_TEST("a thread that never touched CUDA can launch") {
  int result = 0;
  std::thread([&] { result = result_of<int>("by_nvrtc::shared_state::unrelated"); }).join();
  CHECK(result == 7);
  Buffer<int> out(1, stream);
  std::thread([&] {
    CHECK_NOTHROW(loader.load("by_nvrtc::shared_state::unrelated")
                      .launch(one_thread, stream.native_handle(), out.native_handle()));
  }).join();
  CHECK(out.to_host()[0] == 7);
  CHECK(loader.preload("by_nvcc", device).size() > 40);
}

// compute-sanitizer reports refused calls, and only a refusal tells where a foreign kernel's
// parameters end.
TEST_SUITE("refused by the driver") {
  GPU_TEST("foreign PTX is checked by the sizes that the driver reports") {
    const std::string_view ptx = R"(.version 7.0
.target sm_70
.address_size 64
.visible .entry put(.param .u32 value, .param .u64 out) {
  .reg .b32 %r; .reg .b64 %p;
  ld.param.u32 %r, [value]; ld.param.u64 %p, [out]; st.u32 [%p], %r; ret;
})";
    const Kernel put = load_foreign_kernel(std::as_bytes(std::span(ptx)), "put");
    Buffer<int> out(1, stream);
    CHECK_ERROR(argument_type, "takes 4 bytes", put.launch(one_thread, stream, 1L, out));
    put.launch(one_thread, stream, 8, out);
    CHECK(out.to_host()[0] == 8);
  }

  GPU_TEST("the driver's refusals get their own codes") {
    CHECK_ERROR(out_of_memory, "is free", Buffer<char>(2 * device.total_memory(), stream));
    Buffer<int> x(1, stream);
    CHECK_ERROR(grid_size, "fit the device at once",
                loader.load("by_nvrtc::launches::count_blocks")
                    .launch({.grid = 100000, .block = 1024, .cooperative = true}, stream, x, x));
    const auto load = [&](std::string_view ptx) {
      load_foreign_kernel(std::as_bytes(std::span(ptx)), "k").prepare(device);
    };
    CHECK_ERROR(
        jit_failed, "nonsense",
        load(".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry k() { nonsense; }"));
    CHECK_ERROR(
        ptx_too_new, "update the driver",
        load(".version 99.0\n.target sm_70\n.address_size 64\n.visible .entry k() { ret; }"));
    CHECK_ERROR(
        unknown_name, "no such symbol",
        load(".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry j() { ret; }"));
    CHECK(result_of<int>("by_nvrtc::shared_state::unrelated") == 7);
  }
}
