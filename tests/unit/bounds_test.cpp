#include "artifacts/bounds.hpp"

#include "tests/support/checks.hpp"

using namespace kbuild::artifacts;

TEST_CASE("a PTX kernel's bounds come from its own heading") {
  const std::string_view ptx = R"(// .entry k() .maxntid 1 {
.extern .entry k(.param .u64 p);
.visible .entry kk() .maxntid 7 { ret; }
.visible .entry k(
  .param .align 16 .b8 p[32]
) .reqntid 0x20, 2 // .maxntid 3
.blocksareclusters .reqnctapercluster 2,2,1 .minnctapersm 3
{ ret; }
.entry loose .explicitcluster .maxclusterrank 4 { ret; })";
  CHECK(bounds_in_image(ptx, "k") == Bounds{64, 3, {2, 2, 1}, {32, 2, 1}, 0, false, true});
  CHECK(bounds_in_image(ptx, "kk") == Bounds{.max_threads = 7});
  CHECK(bounds_in_image(ptx, "loose") == Bounds{.max_cluster_blocks = 4, .needs_cluster = true});
  CHECK(bounds_in_image(ptx, "absent") == Bounds{});
}
