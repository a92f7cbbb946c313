#pragma once

#include <set>
#include <string>

namespace kbuild::tool {

using NameSet = std::set<std::string, std::less<>>;

}  // namespace kbuild::tool
