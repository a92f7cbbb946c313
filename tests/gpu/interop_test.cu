// kbuild beside the CUDA runtime API, in one file that nvcc compiles.
#include <cuda.h>
#include <thrust/complex.h>

#include "tests/gpu/fixture.hpp"
#include "tests/sources/behaviours.cu"
#include "tests/sources/libraries.cu"

using namespace kbuild;

GPU_TEST("each back end gives the bits that <<<>>> gives") {
  const std::string package = either_backend();
  const Buffer<float> x(random_values(128, 10), stream);
  const std::pair<const char*, void (*)(const float*, float*)> kernels[] = {
      {"behaviours::mathematics", mathematics},
      {"behaviours::recurse", recurse},
      {"libraries::block_total", block_total},
      {"libraries::warp_total", warp_total},
      {"libraries::lane_ids", lane_ids}};
  for (const auto& [name, kernel] : kernels) {
    auto ours = Buffer<float>::zeroed(128, stream), theirs = Buffer<float>::zeroed(128, stream);
    loader.load(package + name).launch({.grid = dim3(1), .block = 128}, stream, x, ours);
    kernel<<<1, 128, 0, stream.native_handle()>>>(x.native_handle(), theirs.native_handle());
    CHECK(ours.to_host() != std::vector<float>(128));
    check_close(ours.to_host(), theirs.to_host());
  }

  const Buffer<Half> halves(random_values<Half>(256), stream);
  const auto a = halves.as<__half>();
  Buffer<float> ours(256, stream), theirs(256, stream);
  loader.load(package + "libraries::tile_product")
      .launch({.grid = 1, .block = 32}, stream, a, halves, ours);
  tile_product<<<1, 32, 0, stream.native_handle()>>>(a.native_handle(), a.native_handle(),
                                                     theirs.native_handle());
  check_close(ours.to_host(), theirs.to_host());
}

GPU_TEST("the host's library types match the kernel's") {
  Buffer<thrust::complex<float>> z(std::vector{thrust::complex<float>(1, 2)}, stream);
  loader.load("by_choice::library_types::conjugate").launch(one_thread, stream, z);
  CHECK(z.to_host()[0].imag() == -2);
}

GPU_TEST("vector types and a tensor map arrive") {
  auto total = Buffer<uchar4>::zeroed(1, stream);
  Buffer<__half2> halves(std::vector{__floats2half2_rn(4, 100)}, stream);
  loader.load("by_choice::parameters::vectors")
      .launch(one_thread, stream, float3{1, 100, 100}, int2{100, 2}, total, halves);
  CHECK(total.to_host()[0].x == 7);

  CUtensorMap map{};
  map.opaque[15] = reinterpret_cast<std::uintptr_t>(&map);
  CHECK(result_of<const void*>("by_choice::parameters::mapped", 0, map) == &map);
}

GPU_TEST("the runtime API's memory, streams, events and textures work") {
  cudaStream_t their_stream = nullptr;
  cudaEvent_t their_event = nullptr;
  float* memory = nullptr;
  REQUIRE(cudaStreamCreate(&their_stream) == cudaSuccess);
  REQUIRE(cudaEventCreate(&their_event) == cudaSuccess);
  REQUIRE(cudaMalloc(&memory, 1024 * sizeof(float)) == cudaSuccess);
  CHECK(Device::current() == device);
  for (const cudaStream_t handle : {their_stream, cudaStream_t{}, cudaStreamPerThread}) {
    const StreamView on(handle);
    const BufferView<float> x(memory, 1, on);
    x.upload(std::vector{2.0F});
    loader.load("by_nvrtc::annotated::saxpy").launch(on, 1, 3, x, x);
    EventView(device, their_event).record(on);
    CHECK(cudaEventSynchronize(their_event) == cudaSuccess);
    CHECK(x.to_host()[0] == 8);
  }
  float host = 0;
  CHECK_ERROR(host_pointer, "host memory", BufferView<float>(&host, 1, stream));
  CHECK_ERROR(out_of_range, "ends after 1024", BufferView<float>(memory, 1025, stream));

  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {memory, cudaCreateChannelDesc<float>(), sizeof(float)};
  const cudaTextureDesc sampling{};
  cudaTextureObject_t texture = 0;
  REQUIRE(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr) == cudaSuccess);
  CHECK(result_of<float>("by_choice::parameters::textured", texture) == 8);
  cudaDestroyTextureObject(texture);
  cudaFree(memory);
  cudaEventDestroy(their_event);
  cudaStreamDestroy(their_stream);
}

GPU_TEST("a launch takes the runtime API's pointers and streams as they are") {
  const Kernel saxpy = loader.load("by_nvrtc::annotated::saxpy");
  float *plain = nullptr, *pooled = nullptr, *managed = nullptr;
  REQUIRE(cudaMalloc(&plain, 1024 * sizeof(float)) == cudaSuccess);
  REQUIRE(cudaMallocAsync(&pooled, 1024 * sizeof(float), nullptr) == cudaSuccess);
  REQUIRE(cudaMallocManaged(&managed, 1024 * sizeof(float)) == cudaSuccess);
  for (float* memory : {plain, pooled, managed}) {
    const BufferView<float> view(memory, 1024, nullptr);
    view.upload(std::vector(1024, 2.0F));
    saxpy.launch(nullptr, 1024, 3, memory, memory);
    CHECK(view.to_host() == std::vector(1024, 8.0F));
    CHECK_ERROR(extent, "ends after 1023",
                saxpy.launch(cudaStreamLegacy, 1024, 3, memory + 1, memory));
    cudaFree(memory);
    CHECK_ERROR(host_pointer, "freed", saxpy.launch(nullptr, 1, 3, memory, memory));
  }
  int reuses = 0;
  for (int n = 128; n > 120; --n) {
    float* const earlier = plain;
    REQUIRE(cudaMalloc(&plain, n * sizeof(float)) == cudaSuccess);
    reuses += plain == earlier ? 1 : 0;
    CHECK_ERROR(extent, "ends after", saxpy.launch(nullptr, n + 1, 3, plain, plain));
    saxpy.launch(nullptr, n, 3, plain, plain);
    cudaFree(plain);
  }
  CHECK(reuses > 0);
  float host = 0;
  CHECK_ERROR(host_pointer, "host memory",
              saxpy.launch(stream.native_handle(), 1, 3, &host, &host));
}

TEST_SUITE("refused by the driver") {
  GPU_TEST("use after the runtime API ends the context is an error, and kernels still work") {
    const Kernel kernel = loader.load("by_nvrtc::shared_state::unrelated");
    Buffer<int> lost(1, stream);
    kernel.launch(one_thread, stream, lost);
    REQUIRE(cudaSetDevice(0) == cudaSuccess);
    REQUIRE(cudaDeviceReset() == cudaSuccess);
    CHECK_ERROR(device_reset, "was reset", kernel.launch(one_thread, stream, lost));
    stream = Stream{Device{0}};
    CHECK(result_of<int>(kernel.name()) == 7);
  }
}
