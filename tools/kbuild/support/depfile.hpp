#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kbuild::tool {

/// The prerequisites of a Make rule, as compilers write one.
std::vector<std::string> parse_depfile(std::string_view text);

/// A rule that Make, Ninja and CMake read. Each prerequisite also gets an empty rule, so that a
/// deleted header stops nothing.
std::string write_depfile(const std::string& target, const std::vector<std::string>& prerequisites);

}  // namespace kbuild::tool
