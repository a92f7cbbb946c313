#include <span>

#include "fixture.hpp"
#include "tests/support/samples.hpp"

using namespace kbuild;
using Sizes = std::array<unsigned, 3>;

namespace {

/// A kernel with these bounds, whose contract gives no geometry.
Kernel bounded_by(const artifacts::Bounds& bounds) {
  samples::Artifact artifact;
  artifact.kernel.params = {};
  artifact.kernel.contract = "";
  artifact.kernel.entries[0].bounds = bounds;
  const std::string bytes = artifact.bytes();
  return Loader().load_bytes(std::as_bytes(std::span(bytes)));
}

}  // namespace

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
  fake::fail_next("cuLaunchKernelEx", 720);
  CHECK_ERROR(grid_size, "which holds 12 in such clusters",
              launch({.grid = 16, .cluster = 4, .cooperative = true}));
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

GPU_TEST("a kernel's exact block is the default, and its grid still counts blocks") {
  const Kernel paired =
      bounded_by({.cluster = {2, 1, 1}, .block = {32, 1, 1}, .grid_counts_clusters = true});
  for (const Dim3 block : {Dim3{}, Dim3{32}, Dim3{1}}) {
    const fake::Launch made = seen([&] { paired.launch({.grid = 6, .block = block}, stream); });
    CHECK(made.grid == Sizes{3, 1, 1});
    CHECK(made.block == Sizes{32, 1, 1});
  }
  CHECK(paired.signature().check({.grid = 6}).grid.x.value() == 6);
  CHECK(paired.suggested_block_size(device) == 32);
  CHECK_ERROR(launch_bounds, "is 16 x 2 threads, but the kernel requires exactly 32",
              paired.launch({.grid = 2, .block = {16, 2}}, stream));
  CHECK_ERROR(cluster_size, "not a multiple", paired.signature().check({.grid = 3}));
}

GPU_TEST("a cluster that is missing or too large is refused by name") {
  const Kernel kernel = bounded_by({.max_cluster_blocks = 2, .needs_cluster = true});
  CHECK_ERROR(missing_geometry, "asks for a cluster",
              kernel.launch({.grid = 4, .block = 1}, stream));
  CHECK_ERROR(cluster_size, "is 4 blocks, but the kernel's __launch_bounds__ allow 2",
              kernel.launch({.grid = 4, .block = 1, .cluster = 4}, stream));
  CHECK(seen([&] { kernel.launch({.grid = 4, .block = 1, .cluster = 2}, stream); }).cluster[0] ==
        2);
}

GPU_TEST("code for an older GPU never starts early, as it would not wait") {
  const std::string_view ptx = ".version 8.0\n.target sm_80\n";
  const Kernel old = load_foreign_kernel(std::as_bytes(std::span(ptx)), "k");
  const fake::Launch made =
      seen([&] { old.launch({.grid = 1, .block = 1, .programmatic = true}, stream); });
  CHECK(made.symbol == "k");
  CHECK(!made.programmatic);
}

GPU_TEST("a buffer that was never given memory is null") {
  samples::Artifact artifact;
  const auto launch = [&](const char* contract) {
    artifact.kernel.contract = contract;
    const std::string bytes = artifact.bytes();
    Buffer<float> none;
    loader.load_bytes(std::as_bytes(std::span(bytes)))
        .launch({.grid = 1, .block = 1}, stream, 0, none);
  };
  CHECK_ERROR(null_pointer, "never given memory", launch("(n, x)"));
  for (const char* contract : {"(n, x?)", "(n, x[n])", ""}) CHECK_NOTHROW(launch(contract));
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
