#pragma once

// NVIDIA's container of several images. It is undocumented, so the tests hold this against the
// toolkit's fatbinary. It is the only way to give the driver's JIT all of ptxas's options.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "artifacts/metadata.hpp"

namespace kbuild::artifacts {

bool is_fatbin(std::string_view bytes);

std::string write_fatbin(std::span<const Image> images);

/// Nothing unless the fatbin is whole. An image that is compressed has no code.
std::optional<std::vector<Image>> read_fatbin(std::string_view bytes);

}  // namespace kbuild::artifacts
