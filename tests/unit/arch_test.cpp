#include "artifacts/arch.hpp"

#include <functional>

#include "artifacts/metadata.hpp"
#include "artifacts/text.hpp"
#include "tests/support/checks.hpp"

using namespace kbuild::artifacts;

namespace {

std::vector<Arch> archs(std::string_view names) {
  std::vector<Arch> list;
  for (const std::string_view name : split(names, " ")) list.push_back(parse_arch(name).value());
  return list;
}

std::string images(std::string_view list, std::string_view native = "") {
  const auto parsed = parse_arch_list(
      list, archs("sm_75 sm_80 sm_86 sm_90 sm_90a sm_100 sm_100f sm_120 sm_121"), archs(native));
  return parsed ? join(*parsed, " ", std::mem_fn(&Arch::name)) : parsed.problem().message;
}

std::string chosen(std::string_view names, int device) {
  std::vector<Image> images;
  for (const Arch arch : archs(names)) images.push_back({arch});
  const Image* best = best_image(images, device);
  return best != nullptr ? best->arch.name() : "none";
}

}  // namespace

TEST_CASE("architecture lists take CMake's, nvcc's and PyTorch's spellings") {
  CHECK(images("80;90a-real") == "sm_90a sm_80 compute_80");
  CHECK(images("100f-virtual") == "compute_100f");
  CHECK(images("sm_90,compute_90") == "sm_90 compute_90");
  CHECK(images("8.6 9.0+PTX") == "sm_90 sm_86 compute_90");
  CHECK(images("9.0a;12.1;12.1") == "sm_121 sm_90a");
  CHECK(images("all-major") == "sm_120 sm_100 sm_90 sm_80 sm_75 compute_120");
  CHECK(images("all") == "sm_121 sm_120 sm_100 sm_90 sm_86 sm_80 sm_75 compute_120");
  CHECK(images("native", "sm_86 sm_90 sm_86") == "sm_90 sm_86");
}

TEST_CASE("a wrong architecture list says what would be right") {
  for (const char* list : {"hopper", "9", "90b", "9.00", "sm_", "90-real-virtual", "99999999"}) {
    CHECK_HAS(images(list), "is not an architecture");
  }
  CHECK_HAS(images("70"), "cannot build for sm_70; it has 75, 80");
  CHECK_HAS(images("native"), "needs a visible GPU");
  CHECK_HAS(images(";"), "is empty");
}

TEST_CASE("each image runs on the devices that NVIDIA's rules allow") {
  const std::vector<std::pair<const char*, const char*>> table{
      {"sm_75", "75"},
      {"sm_80", "80 86 89"},
      {"sm_86", "86 89"},
      {"sm_87", "87"},
      {"sm_90", "90"},
      {"sm_90a", "90"},
      {"compute_90a", "90"},
      {"sm_100", "100 103"},
      {"sm_100a", "100"},
      {"sm_100f", "100 103"},
      {"compute_100f", "100 103"},
      {"sm_103f", "103"},
      {"sm_110f", "110"},
      {"sm_120", "120 121"},
      {"sm_120f", "120 121"},
      {"sm_121a", "121"},
      {"compute_86", "86 87 89 90 100 103 110 120 121"},
      {"compute_120", "120 121"}};
  for (const auto& [image, expected] : table) {
    std::vector<int> devices{75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121};
    const std::string name = image;
    std::erase_if(devices, [&](int device) { return chosen(name, device) == "none"; });
    CHECK_MESSAGE(join(devices, " ") == expected, name);
  }
}

TEST_CASE("a cubin is preferred to PTX, and then the most specific") {
  CHECK(chosen("compute_89 sm_80", 89) == "sm_80");
  CHECK(chosen("sm_80 sm_86 sm_90", 89) == "sm_86");
  CHECK(chosen("sm_100 sm_100a sm_100f", 100) == "sm_100a");
  CHECK(chosen("sm_100 sm_100a sm_100f", 103) == "sm_100f");
  CHECK(chosen("sm_90 compute_75 compute_90", 120) == "compute_90");
}
