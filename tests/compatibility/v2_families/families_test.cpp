// Format 2's families and tunings, and their API.
#include <doctest/doctest.h>

#include <kbuild/kbuild.hpp>

using namespace kbuild;

TEST_CASE("a tuned pack opens whole, and chooses as it did") {
  const Stream stream{Device{0}};
  Buffer<float> reals(1000, stream);
  Buffer<int> integers(1000, stream);
  Loader loader;
  loader.add_search_path(HERE "/tuned.kpack");
  const Family fill = loader.load_family("tuned::kernels::fill");
  CHECK(fill.name() == "tuned::kernels::fill");
  CHECK(fill.variants().size() == 12);
  fill.prepare(stream.device());
  const auto chosen = [&](int n, auto& out) {
    return fill.choose({{"Step", 2}}, stream.device(), n, out).signature().name();
  };
  CHECK(chosen(12, reals) == "tuned::kernels::fill_f32_2_64");
  CHECK(chosen(900, reals) == "tuned::kernels::fill_f32_2_32");
  CHECK(chosen(12, integers) == "tuned::kernels::fill_i32_2_32");
  CHECK_NOTHROW(fill.launch({{"Step", 1}}, stream, 1000, reals));
  CHECK_THROWS_AS(fill.launch(stream, 1000, reals), Error);
  CHECK_THROWS_AS(fill.launch({{"Step", 3}}, stream, 1000, reals), Error);
}
