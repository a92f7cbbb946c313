// loader_bench [PACK CUBIN]: the loader against the driver's own calls, on a GPU.
#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <deque>

#include "cuda/context.hpp"
#include "examples/attention/job.hpp"
#include "load/resolve.hpp"
#include "tests/support/folder.hpp"
#include "timing.hpp"

using namespace kbuild;
using namespace kbuild::detail;

namespace {

constexpr const char* name = "timed::blas::saxpy";

void compare(const char* what, int rounds, const Contender& ours, const Contender& drivers) {
  const std::vector<double> times = medians(rounds, {ours, drivers});
  std::printf("%-20s %10.3f us, the driver %10.3f us: %.3fx the time\n", what, times[0] / 1000,
              times[1] / 1000, times[0] / times[1]);
}

struct Saxpy {
  explicit Saxpy(const Stream& on) : stream(on) {}
  void launch(const Kernel& kernel) { kernel.launch(stream, n, a, x, y); }
  void launch(const Driver& api, CUfunc_st* function) {
    api.cuLaunchKernelEx(&config, function, arguments, nullptr);
  }

  StreamView stream;
  int n = 1024;
  float a = 2;
  Buffer<float> x = Buffer<float>::zeroed(n, stream), y = x.clone();
  float* addresses[2] = {x.native_handle(), y.native_handle()};
  void* arguments[4] = {&n, &a, &addresses[0], &addresses[1]};
  cu::LaunchConfig config{{4, 1, 1}, {256, 1, 1}, 0, stream.native_handle()};
};

void compare_launches(const Driver& api, const Stream& stream) {
  Saxpy call(stream);
  const Kernel saxpy = load_kernel(name);
  CUfunc_st* function = saxpy.native_handle(stream.device());
  // Few enough that the queue never fills, which would time the GPU.
  const auto batch = [&](auto launch) {
    return [&stream, launch] {
      stream.synchronize();
      return nanoseconds_each(200, launch);
    };
  };
  compare("launch", 1001, batch([&] { call.launch(saxpy); }),
          batch([&] { call.launch(api, function); }));
  compare("launch, 2 pointers", 1001, batch([&] {
            saxpy.launch(stream, call.n, call.a, call.addresses[0], call.addresses[1]);
          }),
          batch([&] { call.launch(api, function); }));
  compare("  and a plain stream", 1001, batch([&] {
            saxpy.launch(call.config.stream, call.n, call.a, call.addresses[0], call.addresses[1]);
          }),
          batch([&] { call.launch(api, function); }));

  const Kernel attend = load_kernel("timed::attention::attend");
  CUfunc_st* attention = attend.native_handle(stream.device());
  const auto compare_attention = [&](const char* what, const auto& allocate) {
    Job job{allocate(), allocate(), allocate(), allocate(), nullptr, 1, 1};
    std::array<void*, 2> arguments{&job, &call.a};
    const cu::LaunchConfig config{{1, 1, 1}, {64, 1, 1}, 0, stream.native_handle()};
    compare(what, 1001, batch([&] { attend.launch(stream, job, call.a); }),
            batch([&] { api.cuLaunchKernelEx(&config, attention, arguments.data(), nullptr); }));
  };
  std::deque<Buffer<float>> buffers;
  compare_attention("struct, 4 buffers",
                    [&] { return buffers.emplace_back(64, stream).native_handle(); });
  compare_attention("  of cudaMalloc's", [&] {
    cu::Address address = 0;
    check(api.cuMemAlloc(&address, 256), "allocate");
    return reinterpret_cast<float*>(address);
  });
}

/// It takes what cuLibraryLoadData does, with a path in place of the bytes.
decltype(Driver::cuLibraryLoadData) load_from_file() {
  static void* const function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLibraryLoadFromFile");
  return reinterpret_cast<decltype(Driver::cuLibraryLoadData)>(function);
}

void load_function(const Driver& api, CUlib_st* library, const artifacts::Container& artifact) {
  CUkern_st* kernel = nullptr;
  CUfunc_st* function = nullptr;
  api.cuLibraryGetKernel(&kernel, library, artifact.kernel->entries[0].symbol.c_str());
  check(api.cuKernelGetFunction(&function, kernel), "load the cubin");
}

void compare_loads(const Driver& api, Device device) {
  const artifacts::Container artifact = Resolver().find(name);
  const std::string& cubin = artifact.unit->images[0].code;
  const TemporaryFolder folder;
  const std::string file = folder.write("saxpy.cubin", cubin);

  const auto ours = [&] {
    Loader loader;
    return nanoseconds_each(1, [&] { loader.load(name).prepare(device); });
  };
  const auto drivers = [&](auto load, const char* source) {
    return [&, load, source] {
      CUlib_st* library = nullptr;
      const double time = nanoseconds_each(1, [&] {
        load(&library, source, nullptr, nullptr, 0, nullptr, nullptr, 0);
        load_function(api, library, artifact);
      });
      api.cuLibraryUnload(library);
      return time;
    };
  };
  compare("load; from a file", 1001, ours, drivers(load_from_file(), file.c_str()));
  compare("load; from memory", 1001, ours, drivers(api.cuLibraryLoadData, cubin.data()));
}

/// `cubin` has the kernels of the pack's package `many`, as one module.
void compare_packages(const Driver& api, Device device, const std::string& pack,
                      const std::string& cubin) {
  Resolver resolver;
  resolver.add_search_path(pack);
  const std::vector<artifacts::Container> kernels = resolver.find_package("many", nullptr);
  const auto ours = [&] {
    Loader loader;
    loader.add_search_path(pack);
    return nanoseconds_each(1, [&] { loader.preload("many", device); });
  };
  const auto drivers = [&] {
    CUlib_st* library = nullptr;
    const double time = nanoseconds_each(1, [&] {
      check(load_from_file()(&library, cubin.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
            "load the cubin");
      for (const artifacts::Container& one : kernels) load_function(api, library, one);
    });
    api.cuLibraryUnload(library);
    return time;
  };
  std::printf("%zu kernels:\n", kernels.size());
  compare("  load all", 31, ours, drivers);
}

void compare_copies(const Driver& api, const Stream& stream, std::size_t bytes, int rounds) {
  Buffer<char> memory(bytes, stream);
  std::vector<char> host(bytes, 1);
  const auto once = [](auto work) { return [work] { return nanoseconds_each(1, work); }; };
  const auto bare = [&](void* to, void* from) {
    return once([=, &api, &stream] {
      api.cuMemcpyAsync(reinterpret_cast<cu::Address>(to), reinterpret_cast<cu::Address>(from),
                        bytes, stream.native_handle());
      api.cuStreamSynchronize(stream.native_handle());
    });
  };
  std::printf("%zu KiB:\n", bytes >> 10);
  compare("  upload", rounds, once([&] { memory.upload(host); }),
          bare(memory.native_handle(), host.data()));
  compare("  download", rounds, once([&] { memory.download(host); }),
          bare(host.data(), memory.native_handle()));
}

void compare_allocations(const Driver& api, const Stream& stream) {
  constexpr std::size_t bytes = std::size_t{256} << 20;
  const cu::PoolProperties properties{.ordinal = stream.device().ordinal()};
  CUmemPoolHandle_st* pool = nullptr;
  check(api.cuMemPoolCreate(&pool, &properties), "create a pool");
  std::uint64_t keep_all = UINT64_MAX;
  api.cuMemPoolSetAttribute(pool, cu::PoolAttribute::release_threshold, &keep_all);
  const auto ours = [&] {
    Buffer<char>::zeroed(bytes, stream);
    stream.synchronize();
  };
  const auto drivers = [&] {
    cu::Address address = 0;
    api.cuMemAllocFromPoolAsync(&address, bytes, pool, stream.native_handle());
    api.cuMemsetD8Async(address, 0, bytes, stream.native_handle());
    api.cuMemFreeAsync(address, stream.native_handle());
    api.cuStreamSynchronize(stream.native_handle());
  };
  compare(
      "256 MiB of scratch", 501, [&] { return nanoseconds_each(1, ours); },
      [&] { return nanoseconds_each(1, drivers); });
}

}  // namespace

int main(int count, char** words) {
  const Device device{0};
  const Stream stream{device};
  const ContextScope current(context_of(device.native_handle()));
  std::printf("%s\n", device.name().c_str());
  compare_launches(driver(), stream);
  compare_loads(driver(), device);
  if (count == 3) compare_packages(driver(), device, words[1], words[2]);
  compare_allocations(driver(), stream);
  compare_copies(driver(), stream, 4 << 10, 2001);
  compare_copies(driver(), stream, 1 << 20, 501);
  compare_copies(driver(), stream, 64 << 20, 41);
}
