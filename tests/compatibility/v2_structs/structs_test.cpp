// Format 2's names, structs and constants, compressed packs, and their API.
#include <doctest/doctest.h>

#include <kbuild/invoke.hpp>
#include <kbuild/kbuild.hpp>

enum class Mode : short { clamp, wrap = -1 };
struct Span {
  const float* data;
  int length;
};
KBUILD_STRUCT(Span, data, length);
struct Work {
  Span spans[2];
  float* out;
  Mode mode;
  unsigned level : 3;
};
KBUILD_STRUCT(Work, spans, out, mode, level);

using namespace kbuild;

TEST_CASE("plain and compressed packs open whole, with names, structs and constants") {
  const Stream stream{Device{0}};
  Buffer<float> data(1000, stream);
  for (const char* pack : {HERE "/plain.kpack", HERE "/compressed.kpack"}) {
    Loader loader;
    loader.add_search_path(pack);
    const Kernel join = loader.load("structs::kernels::join");
    CHECK(join.signature().parameters().at(1).name == "count");
    Work work{{{}, {data.native_handle(), 1000}}, data.native_handle(), Mode::wrap, 5};
    CHECK_THROWS_AS(join.launch(stream, work, nullptr), Error);
    work.out = Buffer<float>(1, stream).native_handle();
    CHECK_THROWS_AS(join.launch(stream, work, nullptr), Error);
    Buffer<float> out(1, stream);
    work.out = out.native_handle();
    CHECK_NOTHROW(join.launch(stream, work, nullptr));
    const LaunchOptions launch = join.signature().check({.block = 50}, work, nullptr);
    CHECK(launch.grid.x.value() == 5);
    CHECK(launch.shared_bytes.value() == 80);

    const HostArgument members =
        HostArgument::members({{"spans[1].data", Tensor(std::vector<float>{1})},
                               {"spans[1].length", 1},
                               {"out", Tensor(std::vector<float>{7})}},
                              true);
    CHECK(invoke(join, stream, {members, nullptr})["work.out"].element_text(0) == "7");
  }
}

TEST_CASE("a tensor map takes its options by name") {
  const Stream stream{Device{0}};
  CHECK(TensorMap(Buffer<float>(64, stream), {.shape = {8, 8},
                                              .strides = {8, 1},
                                              .box = {4, 4},
                                              .swizzle = TensorMapOptions::Swizzle::bytes32})
            .native_handle() != nullptr);
}
