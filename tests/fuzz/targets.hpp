#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kbuild::fuzz {

/// A parser, with what its callers go on to do. It aborts where a promise is broken.
struct Target {
  std::string name;
  bool (*accepts)(std::string_view input);
  std::vector<std::string> seeds;
};

std::vector<Target> targets();

}  // namespace kbuild::fuzz
