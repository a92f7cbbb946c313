#include <stdexcept>
#include <utility>

#include "fixture.hpp"

using namespace kbuild;
using Floats = std::vector<float>;

GPU_TEST("devices describe themselves") {
  CHECK(Device::count() == 3);
  CHECK(Device{2}.architecture() == "sm_80");
  CHECK(device.limits().shared_bytes_per_block == 102400);
  CHECK(device.free_memory() < device.total_memory());
  CHECK(Stream(device, -1).priority() == -1);
  CHECK_ERROR(no_device, "no device 3: the driver sees 3 GPUs", Device{3});
  CHECK_ERROR(wrong_context, "none is current", Device::current());
}

GPU_TEST("buffers copy whole or at an offset") {
  y.upload(Floats{7, 8}, 1);
  CHECK(y.to_host() == Floats{10, 7, 8, 40});
  Floats part(1);
  y.download(part, 3);
  CHECK(part[0] == 40);
  Buffer<float> copy = y.clone();
  y.slice(0, 2).zero();
  y.slice(2, 2).copy_from(x.slice(0, 2));
  CHECK(y.to_host() == Floats{0, 0, 1, 2});
  CHECK(copy.to_host() == Floats{10, 7, 8, 40});
  CHECK(Buffer<int>::zeroed(2, stream).to_host() == std::vector{0, 0});
  CHECK(Buffer<int>(0, stream).clone().to_host().empty());
  CHECK(x.as<std::byte>().slice(4, 4).as<float>().to_host() == Floats{2});
}

GPU_TEST("every range and size is checked") {
  CHECK_ERROR(out_of_range, "2 elements at offset 3: the buffer holds 4", x.slice(3, 2));
  CHECK_ERROR(out_of_range, "holds 4", x.slice(2, SIZE_MAX));
  CHECK_ERROR(out_of_range, "holds 4", x.upload(Floats(5)));
  CHECK_ERROR(extent, "copy 2 elements into a buffer of 4", y.copy_from(x.slice(0, 2)));
  CHECK_ERROR(extent, "12 bytes as f64", x.slice(0, 3).as<double>());
  CHECK_ERROR(misaligned, "as f64", x.slice(1, 2).as<double>());
  CHECK_ERROR(overflow, "allocate -1 f32", Buffer<float>(-1, stream));
  device.release_unused_memory();
  CHECK_ERROR(out_of_memory, "4.0 GiB on device 0 (Fake GPU): 1.0 GiB of its 2.0 GiB is free",
              Buffer<float>(1 << 30, stream));
}

GPU_TEST("allocation is stream-ordered where the device has that") {
  fake::reset();
  const Stream old{Device{2}};
  const Buffer<int> ordered(1, stream);
  const Buffer<int> plain(1, old);
  CHECK(fake::count("cuMemAllocFromPoolAsync") == 1);
  CHECK(fake::count("cuMemAlloc_v2") == 1);
}

GPU_TEST("pinned copies do not wait") {
  Pinned<float> host(2, device);
  fake::reset();
  x.download_async(host, 2);
  y.upload_async(host);
  CHECK(fake::count("cuStreamSynchronize") == 0);
  CHECK(y.to_host() == Floats{3, 4, 30, 40});
}

GPU_TEST("other people's memory and streams are viewed, and checked") {
  const StreamView theirs(stream.native_handle());
  CHECK(theirs == stream);
  CHECK(BufferView<float>(x.native_handle() + 1, 3, theirs).to_host() == Floats{2, 3, 4});
  Floats host(4);
  CHECK_ERROR(host_pointer, "ordinary host memory", BufferView<float>(host.data(), 4, stream));
  CHECK_ERROR(out_of_range, "ends after 4", BufferView<float>(x.native_handle(), 5, stream));
  CHECK_ERROR(wrong_device, "on device 0",
              BufferView<float>(x.native_handle(), 4, Stream{Device{1}}));
  load("shared_state::count").launch({.grid = 1, .block = 1}, StreamView::null_stream(device));
  CHECK(fake::count("cuLaunchKernelEx") == 1);
}

GPU_TEST("a graph records without running, and keeps what it uses alive") {
  int launches = 0;
  fake::settings().on_launch = [&](const fake::Launch&) { ++launches; };
  const Graph graph = Graph::capture(stream, [&] {
    Buffer<float> scratch = Buffer<float>::zeroed(4, stream);
    Loader().load("fixtures::annotated::saxpy").launch(stream, 4, 1, x, scratch);
    y.copy_from(scratch);
  });
  x = {};
  CHECK(launches == 0);
  CHECK(fake::count("cuLibraryUnload") + fake::count("cuMemFreeAsync") +
            fake::count("cuMemFree_v2") ==
        0);
  graph.launch(stream);
  graph.launch(stream);
  CHECK(launches == 2);
  CHECK(y.to_host() == Floats(4));
  CHECK_ERROR(wrong_stream, "cannot launch the graph", graph.launch(Stream{device}));
}

GPU_TEST("a capture that throws ends, and leaves the stream usable") {
  CHECK_THROWS_AS(Graph::capture(stream, [] { throw std::logic_error("no"); }), std::logic_error);
  CHECK_ERROR(capture, "upload_async", Graph::capture(stream, [&] { x.to_host(); }));
  CHECK_ERROR(capture, "already", Graph::capture(stream, [&] { Graph::capture(stream, [] {}); }));
  CHECK(x.to_host() == Floats{1, 2, 3, 4});
}

GPU_TEST("a fault on the GPU is said to come from an earlier launch") {
  fake::fail_next("cuStreamSynchronize", 700);
  CHECK_ERROR(device_fault, "KBUILD_SYNC=1", stream.synchronize());
  fake::fail_next("cuStreamQuery", 600);
  CHECK(!stream.query());
  CHECK(stream.query());
}
