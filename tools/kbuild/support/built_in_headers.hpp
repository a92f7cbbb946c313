#pragma once

#include <span>
#include <string_view>

namespace kbuild::tool {

/// Where they are said to be, among real paths.
inline constexpr std::string_view built_in_folder = "<kbuild>";

struct BuiltInHeader {
  std::string_view path;  ///< below `built_in_folder`
  std::string_view text;
};

/// They are part of the executable, so it works wherever it is moved, and its hash covers them.
std::span<const BuiltInHeader> built_in_headers();

}  // namespace kbuild::tool
