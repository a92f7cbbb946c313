// The loader against the driver's own calls, on a GPU.
#include <cstdio>

#include "load/resolve.hpp"
#include "runtime/context.hpp"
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
}

/// The driver puts off part of loading until the first launch, so that is timed too.
void compare_loads(const Driver& api, const Stream& stream) {
  const artifacts::Container artifact = Resolver().find(name);
  const std::string& cubin = artifact.unit->images[0].code;
  Saxpy call(stream);
  for (const bool launches : {false, true}) {
    const auto ours = [&] {
      Loader loader;
      const double time = nanoseconds_each(1, [&] {
        const Kernel saxpy = loader.load(name);
        launches ? call.launch(saxpy) : saxpy.prepare(stream.device());
      });
      stream.synchronize();
      return time;
    };
    const auto drivers = [&] {
      CUlib_st* library = nullptr;
      const double time = nanoseconds_each(1, [&] {
        CUkern_st* kernel = nullptr;
        CUfunc_st* function = nullptr;
        api.cuLibraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
        api.cuLibraryGetKernel(&kernel, library, artifact.kernel->entries[0].symbol.c_str());
        check(api.cuKernelGetFunction(&function, kernel), "load the cubin");
        if (launches) call.launch(api, function);
      });
      stream.synchronize();
      api.cuLibraryUnload(library);
      return time;
    };
    compare(launches ? "load and launch" : "load", 1001, ours, drivers);
  }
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

}  // namespace

int main() {
  const Device device{0};
  const Stream stream{device};
  const ContextScope current(context_of(device.native_handle()));
  std::printf("%s\n", device.name().c_str());
  compare_launches(driver(), stream);
  compare_loads(driver(), stream);
  compare_copies(driver(), stream, 4 << 10, 2001);
  compare_copies(driver(), stream, 1 << 20, 501);
  compare_copies(driver(), stream, 64 << 20, 41);
}
