// KBUILD_FUZZ_TARGET names the parser. The first argument is a corpus folder, which gets the seeds.
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "targets.hpp"

namespace {
bool (*accepts)(std::string_view);
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** arguments) {
  const char* name = std::getenv("KBUILD_FUZZ_TARGET");
  for (const kbuild::fuzz::Target& target : kbuild::fuzz::targets()) {
    if (name == nullptr || target.name != name) continue;
    accepts = target.accepts;
    for (std::size_t i = 0; i < target.seeds.size(); ++i) {
      std::ofstream(std::filesystem::path((*arguments)[1]) / std::to_string(i)) << target.seeds[i];
    }
    return 0;
  }
  std::abort();
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  accepts({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
