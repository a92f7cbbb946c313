// Files of format version 2, and the launch rules that format 1 holds only in its code.
#include <doctest/doctest.h>

#include <kbuild/kbuild.hpp>

using namespace kbuild;

TEST_CASE("packs of both formats open whole, with every launch rule of their code") {
  for (const char* pack : {V2 "/format1.kpack", V2 "/format2.kpack"}) {
    Loader loader;
    loader.add_search_path(pack);
    const Stream stream{Device{0}};
    Buffer<int> out(1, stream);
    const std::vector<Kernel> kernels = loader.preload("rules", stream.device());
    REQUIRE(kernels.size() == 3);
    const Kernel &any_cluster = kernels[0], &exact = kernels[1], &small_cluster = kernels[2];
    CHECK(exact.signature().check({.grid = 2}, out).block.x.value() == 32);
    CHECK_THROWS_AS(exact.launch({.grid = 2, .block = 16}, stream, out), Error);
    CHECK_THROWS_AS(any_cluster.launch({.grid = 4, .block = 1}, stream, out), Error);
    CHECK_NOTHROW(any_cluster.launch({.grid = 4, .block = 1, .cluster = 4}, stream, out));
    CHECK_THROWS_AS(small_cluster.launch({.grid = 4, .block = 1, .cluster = 4}, stream, out),
                    Error);
    CHECK_NOTHROW(small_cluster.launch({.grid = 4, .block = 1, .cluster = 2}, stream, out));
  }
}
