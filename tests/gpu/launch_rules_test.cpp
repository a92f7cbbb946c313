// What a kernel's code asks of its launches. These need sm_90.
#include <thread>

#include "fixture.hpp"

using namespace kbuild;

namespace {

struct Rules : Gpu {
  Kernel load(const std::string& name) { return loader.load("rules::launch_rules::" + name); }
  int threads_of(const Kernel& kernel, const LaunchOptions& options) {
    auto threads = Buffer<int>::zeroed(1, stream);
    kernel.launch(options, stream, threads);
    return threads.to_host()[0];
  }
};

}  // namespace

TEST_CASE_FIXTURE(Rules, "the grid counts blocks, whatever the kernel's own counts") {
  CHECK(threads_of(load("exact"), {.grid = 6}) == 6 * 64);
  CHECK(threads_of(load("exact"), {.grid = 2, .block = 64, .cluster = 2}) == 2 * 64);
  CHECK_ERROR(launch_bounds, "exactly 64", threads_of(load("exact"), {.grid = 2, .block = 32}));
  CHECK(threads_of(load("any_cluster"), {.grid = 4, .block = 8, .cluster = 2}) == 32);
  CHECK_ERROR(missing_geometry, "asks for a cluster",
              threads_of(load("any_cluster"), {.grid = 4, .block = 8}));
  CHECK(threads_of(load("small_cluster"), {.grid = 8, .block = 8, .cluster = 4}) == 64);
  CHECK_ERROR(cluster_size, "allow 4",
              threads_of(load("small_cluster"), {.grid = 8, .block = 8, .cluster = 8}));
}

TEST_CASE_FIXTURE(Rules, "a dependent launch sees the kernel before it, from any image") {
  for (const std::string package : {"rules", "rules_as_ptx"}) {
    const Kernel late = load("late"), follow = loader.load(package + "::launch_rules::follow");
    late.prepare(device);
    follow.prepare(device);
    auto in = Buffer<int>::zeroed(1, stream), out = in.clone();
    late.launch(one_thread, stream, 7, in);
    follow.launch({.grid = 1, .block = 1, .programmatic = true}, stream, in, out);
    CHECK(out.to_host()[0] == 7);
  }
}

TEST_CASE_FIXTURE(Rules, "the JIT keeps a register limit") {
  CHECK(load("sliding").attributes(device).registers > 64);
  const Kernel limited = loader.load("rules_as_ptx::launch_rules::sliding");
  CHECK(limited.attributes(device).registers == 64);
  auto x = Buffer<float>::zeroed(std::size_t{100} * 1024, stream);
  limited.launch({.grid = 1, .block = 1024}, stream, x, 1);
  CHECK(x.to_host()[1023] == 2);
}

TEST_SUITE("refused by the driver") {
  TEST_CASE_FIXTURE(Rules,
                    "a fatbin loads on a thread with no context, and its block is explained") {
    Kernel plain, compressed;
    std::thread([&] {
      CHECK_NOTHROW(plain = load_foreign_kernel(FATBINS "/compress_false.fatbin", "_Z5exactPi"));
      CHECK_NOTHROW(compressed =
                        load_foreign_kernel(FATBINS "/compress_true.fatbin", "_Z5exactPi"));
    }).join();
    CHECK(threads_of(plain, {.grid = 2}) == 2 * 64);
    CHECK_ERROR(launch_bounds, "exactly 64", threads_of(plain, {.grid = 2, .block = 32}));
    CHECK_ERROR(launch_bounds, ".reqntid", threads_of(compressed, {.grid = 2, .block = 32}));
  }

  TEST_CASE_FIXTURE(Rules, "a refused cooperative launch of clusters quotes the limit that holds") {
    const Kernel kernel = load("any_cluster");
    const auto launch = [&](int blocks) {
      return threads_of(kernel, {.grid = blocks, .block = 1024, .cluster = 8, .cooperative = true});
    };
    int limit = 0;
    try {
      launch(80000);
    } catch (const Error& error) {
      const std::string message = error.what();
      limit = std::stoi(message.substr(message.find("holds ") + 6));
    }
    REQUIRE(limit > 0);
    CHECK(launch(limit) == limit * 1024);
    CHECK_ERROR(grid_size, "in such clusters", launch(limit + 8));
  }
}
