#include "fixture.hpp"

using namespace kbuild;
using Sizes = std::array<unsigned, 3>;

GPU_TEST("geometry comes from the options, else from the contract") {
  Buffer<float> large(1000, stream);
  const fake::Launch plain = seen([&] { saxpy.launch(stream, 1000, 1, large, large); });
  CHECK(plain.grid == Sizes{4, 1, 1});
  CHECK(plain.block == Sizes{256, 1, 1});
  const fake::Launch given = seen([&] {
    saxpy.launch(
        {.grid = {std::size_t{4}, 2}, .cluster = 2, .cooperative = true, .programmatic = true},
        stream, 4, 1, x, y);
  });
  CHECK(given.grid == Sizes{4, 2, 1});
  CHECK(given.block == Sizes{256, 1, 1});
  CHECK(given.cluster == Sizes{2, 1, 1});
  CHECK((given.cooperative && given.programmatic));
  CHECK_ERROR(missing_geometry, "gives no grid", load("shared_state::count").launch(stream));
}

GPU_TEST("a grid of no blocks succeeds and launches nothing") {
  Buffer<float> empty;
  saxpy.launch(stream, 0, 1, empty, empty);
  CHECK(fake::count("cuLaunchKernelEx") == 0);
}

GPU_TEST("geometry is held against the device") {
  const auto launch = [&](const LaunchOptions& options) {
    saxpy.launch(options, stream, 4, 1, x, y);
  };
  CHECK_ERROR(grid_size, "grid.x is 4294967297", launch({.grid = (1L << 32) + 1}));
  CHECK_ERROR(grid_size, "grid.x is -1", launch({.grid = -1}));
  CHECK_ERROR(grid_size, "grid.y is 65536, but must be from 0 to 65535",
              launch({.grid = {1, 65536}}));
  CHECK_ERROR(block_size, "block.x is 0", launch({.block = 0}));
  CHECK_ERROR(block_size, "2048 threads, but the device allows 1024", launch({.block = {64, 32}}));
  CHECK_ERROR(cluster_size, "grid of 3 is not a multiple", launch({.grid = 3, .cluster = 2}));
  CHECK_ERROR(cluster_size, "the limit is 16", launch({.grid = {8, 8}, .cluster = {8, 8}}));
  CHECK_ERROR(shared_memory, "from 0 to 102400", launch({.shared_bytes = 102401}));
  fake::fail_next("cuLaunchKernelEx", 720);
  CHECK_ERROR(grid_size, "fit the device at once, which holds 80",
              launch({.grid = 81, .cooperative = true}));
}

GPU_TEST("geometry is held against the kernel") {
  Buffer<unsigned> out(1, stream);
  CHECK_ERROR(launch_bounds, "allow 128",
              load("behaviours::bounded").launch({.grid = 1, .block = 129}, stream, y));
  CHECK_ERROR(
      cluster_size, "__cluster_dims__ are 2",
      load("behaviours::clustered").launch({.grid = 4, .block = 1, .cluster = 4}, stream, out));
  fake::settings().max_threads = 512;
  CHECK_ERROR(registers, "at 128 registers each only 512 fit",
              load("shared_state::count").launch({.grid = 1, .block = 1024}, stream));
}

GPU_TEST("what an older device lacks is refused by name") {
  const Stream old{Device{2}};
  const Kernel count = load("shared_state::count");
  CHECK_ERROR(cluster_size, "clusters need sm_90",
              count.launch({.grid = 2, .block = 1, .cluster = 2}, old));
  CHECK_ERROR(unsupported, "needs sm_90",
              count.launch({.grid = 1, .block = 1, .programmatic = true}, old));
  CHECK_ERROR(no_image, "sm_80", load("behaviours::clustered").prepare(old.device()));
}

GPU_TEST("the opt-in for large shared memory is made once, and only where needed") {
  saxpy.launch({.shared_bytes = 48 << 10}, stream, 4, 1, x, y);
  CHECK(fake::count("cuFuncSetAttribute") == 0);
  for (const int bytes : {50000, 60000}) saxpy.launch({.shared_bytes = bytes}, stream, 4, 1, x, y);
  CHECK(fake::count("cuFuncSetAttribute") == 1);
}
