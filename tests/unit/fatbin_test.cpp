#include "artifacts/fatbin.hpp"

#include "artifacts/bounds.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/folder.hpp"

using namespace kbuild::artifacts;

TEST_CASE("the toolkit's fatbin is read, and written again as it was") {
  const std::string bytes = contents_of(FATBIN);
  auto images = read_fatbin(bytes);
  REQUIRE(images);
  REQUIRE(images->size() == 2);
  CHECK(images->at(0).arch.name() == "sm_90");
  CHECK(images->at(1).arch.name() == "compute_90a");
  for (const Image& image : *images) {
    CHECK(bounds_in_image(image.code, "_Z11any_clusterPi").needs_cluster);
    CHECK(bounds_in_image(image.code, "_Z13small_clusterPi").max_cluster_blocks == 4);
  }
  images->at(1).jit_options = " -maxrregcount=64 ";
  CHECK(write_fatbin(*images) == bytes);
}
