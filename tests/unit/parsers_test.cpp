#include <random>

#include "tests/fuzz/targets.hpp"
#include "tests/support/checks.hpp"

TEST_CASE("each parser takes its seeds, and survives seeded changes to them") {
  std::mt19937 random(3);
  for (const kbuild::fuzz::Target& target : kbuild::fuzz::targets()) {
    INFO(target.name);
    for (const std::string& seed : target.seeds) {
      CHECK(target.accepts(seed));
      for (int trial = 0; trial < 2000; ++trial) {
        std::string input = seed;
        for (auto edits = random() % 3 + 1; edits > 0 && !input.empty(); --edits) {
          const std::size_t at = random() % input.size();
          const std::string donor = seed.substr(random() % seed.size(), random() % 5);
          input.replace(at, random() % 2 == 0 ? donor.size() : random() % 5, donor);
        }
        target.accepts(input);
      }
    }
  }
}
