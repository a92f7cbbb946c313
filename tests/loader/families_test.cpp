#include <cstdlib>
#include <fstream>

#include "fixture.hpp"
#include "tests/support/folder.hpp"

using namespace kbuild;

namespace {

struct Families : Gpu {
  /// Each variant of `copy` has its width for a block.
  unsigned width_for(int m, int n, std::size_t offset = 0) {
    return seen([&] { copy.launch(stream, m, n, big.slice(offset, 8000), big); }).block[0];
  }

  Family attend = loader.load_family("kin::families::attend");
  Family copy = loader.load_family("kin::families::copy");
  Buffer<float> big{8192, stream};
  Buffer<Half> halves{8192, stream};
};

}  // namespace

#define FAMILY_TEST(name) TEST_CASE_FIXTURE(Families, name)

FAMILY_TEST("a family chooses by the arguments' types and the named values") {
  CHECK(attend.variants().size() == 10);
  CHECK(attend.choose({{"D", 64}}, device, big, big, 8).name() ==
        "kin::families::attend_f32_64_64");
  CHECK(attend.choose({{"D", 128}}, device, halves, halves, 8).name() ==
        "kin::families::attend_f16_128_64");
  CHECK_HAS(seen([&] {
              attend.launch({{"D", 128}}, stream, halves, halves, 8);
            }).symbol,
            "6__halfLi128ELi64E");
}

FAMILY_TEST("a tuned family takes the fastest at the nearest shape, not at the same product") {
  for (int again = 0; again < 2; ++again) {
    CHECK(width_for(8, 512) == 2);
    CHECK(width_for(512, 8) == 1);
    CHECK(width_for(2, 2048) == 2);
    CHECK(width_for(100, 16) == 1);
  }
}

FAMILY_TEST("beside a tuned shape, the choice follows how blocks fill the multiprocessors") {
  const Family tiled = loader.load_family("waves::grids::tiled");
  CHECK(tiled.choose({}, device, 1280).name() == "waves::grids::tiled_128");
  CHECK(tiled.choose({}, device, 1200).name() == "waves::grids::tiled_128");
  // One more block doubles the busiest multiprocessor's work, or adds a half to it.
  CHECK(tiled.choose({}, device, 1281).name() == "waves::grids::tiled_64");
}

FAMILY_TEST("a grid that stops growing is not taken for less work") {
  const Family capped = loader.load_family("waves::grids::capped");
  CHECK(capped.choose({}, device, 12800).name() == "waves::grids::capped_100000");
}

FAMILY_TEST("a variant whose requirement or alignment is not met is passed over") {
  CHECK(width_for(8, 512) == 2);
  CHECK(width_for(8, 511) == 1);
  CHECK(width_for(8, 512, 1) == 1);
}

FAMILY_TEST("an unknown GPU follows the nearest one, but never to a rejected variant") {
  const Argument buffer = Argument::describe_buffer<float>(4096);
  CHECK(copy.choose({}, Device{2}, 8, 512, buffer, buffer).name() == "kin::families::copy_4");
}

FAMILY_TEST("a miss says what exists, and how to add what is wanted") {
  CHECK_ERROR(no_variant, "write select(D: 64, 128, 96)",
              attend.launch({{"D", 96}}, stream, big, big, 8));
  Buffer<double> wide(1024, stream);
  CHECK_ERROR(element_type, "write select(T: float, half, double)",
              attend.launch({{"D", 64}}, stream, wide, wide, 8));
  CHECK_ERROR(ambiguous_variant, "which D is meant", attend.launch(stream, big, big, 8));
  CHECK_ERROR(unknown_name, "kbuild chooses along Block",
              attend.launch({{"Block", 64}}, stream, big, big, 8));
  CHECK_ERROR(argument_count, "no variant takes this call",
              attend.launch({{"D", 64}}, stream, big));
  CHECK_ERROR(unknown_name, "a single kernel", loader.load_family("fixtures::annotated::saxpy"));
}

FAMILY_TEST("a choice that is remembered is still checked") {
  attend.launch({{"D", 64}}, stream, big, big, 8);
  CHECK_ERROR(extent, "(q): needs", attend.launch({{"D", 64}}, stream, x, big, 8));
}

FAMILY_TEST("a variant's first launch may be in a capture") {
  const Graph graph = Graph::capture(stream, [&] { copy.launch(stream, 512, 8, big, big); });
  CHECK(seen([&] { graph.launch(stream); }).block[0] == 1);
}

FAMILY_TEST("KBUILD_RECORD gets each call once") {
  const TemporaryFolder folder;
  const std::string path = folder.write("calls", "");
  setenv("KBUILD_RECORD", path.c_str(), 1);
  const Family recorded = Loader().load_family("kin::families::attend");
  unsetenv("KBUILD_RECORD");
  for (const int n : {8, 9, 8}) recorded.launch({{"D", 64}}, stream, halves, halves, n);
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  CHECK(text == "kin::families::attend T=f16 D=64 n=8\nkin::families::attend T=f16 D=64 n=9\n");
}
