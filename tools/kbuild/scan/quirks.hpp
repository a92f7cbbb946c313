#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace kbuild::tool {

/// Finds what NVRTC would compile, but not as nvcc does, which follows the host compiler. The
/// answer goes on from the file's name: "uses ...".
std::optional<std::string> find_quirk(std::string_view text,
                                      std::span<const std::string_view> tokens);

}  // namespace kbuild::tool
