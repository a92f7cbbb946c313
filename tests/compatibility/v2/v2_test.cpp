// Files of format version 2, and what format 1 and release 1.0 left behind. Do not edit it.
#include <doctest/doctest.h>

#include <kbuild/kbuild.hpp>

#include "header_of_1_0.inc"

struct Range {
  int low, high;
};
enum class Mode : short { clamp, wrap };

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

TEST_CASE("a typed header of release 1.0 matches kernels that are built today") {
  const Stream stream{Device{0}};
  Buffer<float> x(4, stream);
  CHECK_NOTHROW(v1::kernels::scale(stream, 4, 2.0F, x, x));
  CHECK_NOTHROW(v1::kernels::limit(stream, Range{}, Mode::wrap, true, nullptr));
  CHECK_NOTHROW(v1::kernels::report({.grid = 1, .block = 1}, stream, x));
}
