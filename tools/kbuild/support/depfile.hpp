#pragma once

#include <string>
#include <vector>

namespace kbuild::tool {

/// A rule that Make, Ninja and CMake read. Each prerequisite also gets an empty rule, so that a
/// deleted header stops nothing.
std::string write_depfile(const std::string& target, const std::vector<std::string>& prerequisites);

}  // namespace kbuild::tool
