// The loader's own work, against a driver that does nothing. It needs no GPU.
#include <dlfcn.h>
#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <timed/kernels.hpp>

#include "artifacts/names.hpp"
#include "artifacts/pack.hpp"
#include "tests/fake_driver/fake_driver.hpp"
#include "tests/support/folder.hpp"
#include "tests/support/samples.hpp"
#include "timing.hpp"

namespace {
long allocations = 0;
long locks = 0;
}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) {
  static const auto real =
      reinterpret_cast<int (*)(pthread_mutex_t*)>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  ++locks;
  return real(mutex);
}

/// A family remembers its last thousand or so choices, so `shapes` decides whether it must search.
static void time_choice(const kbuild::Stream& stream, int shapes) {
  const kbuild::Family family = kbuild::load_family("tuned::families::copy");
  kbuild::Buffer<float> x(1 << 20, stream);
  const kbuild::Kernel variant = family.choose({}, stream.device(), 8, 2, x, x);
  family.prepare(stream.device());
  fake::settings().is_idle = true;
  int count = 0;
  const auto launch_by = [&](const auto& launcher) {
    return [&] {
      count = count + 1 == shapes ? 0 : count + 1;
      launcher.launch(stream, 8, 2 + 2 * count, x, x);
    };
  };
  const std::vector<double> times =
      medians(101, {[&] { return nanoseconds_each(20000, launch_by(family)); },
                    [&] { return nanoseconds_each(20000, launch_by(variant)); }});
  allocations = locks = 0;
  nanoseconds_each(1000, launch_by(family));
  std::printf(
      "choosing among %d shapes adds %.1f ns to %.1f; in 1000, %ld allocations and %ld locks\n",
      shapes, times[0] - times[1], times[1], allocations, locks);
  fake::settings().is_idle = false;
}

int main() {
  const kbuild::Stream stream{kbuild::Device{0}};
  kbuild::Buffer<float> x(1024, stream), y(1024, stream);
  const std::string name = "timed::blas::saxpy";
  const kbuild::Kernel saxpy = kbuild::load_kernel(name);
  const auto launch = [&] { saxpy.launch(stream, 1024, 2.0F, x, y); };
  launch();
  fake::settings().is_idle = true;

  std::map<std::string, std::string> members;
  for (int i = 0; i < 10000; ++i) {
    const kbuild::samples::Artifact artifact("pkg::mod::kernel_" + std::to_string(i));
    members[*kbuild::artifacts::artifact_path(artifact.kernel.name)] = artifact.bytes();
  }
  const TemporaryFolder folder;
  const std::string pack = folder.write("pkg.kpack", kbuild::artifacts::write_pack(members));
  const auto open_pack = [&] {
    kbuild::Loader loader;
    loader.add_search_path(pack);
    loader.load_signature("pkg::mod::kernel_7777");
  };

  const std::vector<double> times = medians(
      101, {[&] { return nanoseconds_each(20000, launch); },
            [&] {
              return nanoseconds_each(20000, [&] { timed::blas::saxpy(stream, 1024, 2.0F, x, y); });
            },
            [&] { return nanoseconds_each(20000, [&] { kbuild::load_kernel(name); }); },
            [&] { return nanoseconds_each(1, open_pack); },
            [&] {
              return nanoseconds_each(
                  100, [&] { kbuild::Loader().load(name).prepare(stream.device()); });
            }});
  allocations = locks = 0;
  nanoseconds_each(1000, launch);
  std::printf("checked launch      %.1f ns; in 1000, %ld allocations and %ld locks\n", times[0],
              allocations, locks);
  std::printf("typed launch        %.1f ns, %.2fx\n", times[1], times[1] / times[0]);
  std::printf("load, when loaded   %.0f ns\n", times[2]);
  std::printf("load and unload     %.1f us\n", times[4] / 1000);
  std::printf("open a pack of 10,000 kernels and find one   %.0f us\n", times[3] / 1000);
  fake::settings().is_idle = false;
  for (const int shapes : {16, 50000}) time_choice(stream, shapes);
}
