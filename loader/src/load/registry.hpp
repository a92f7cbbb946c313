#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "load/place.hpp"

namespace kbuild::detail {

/// Where the program's CMake rules said that a package is, or that any is.
std::vector<std::shared_ptr<const Place>> registered_places(
    const std::optional<std::string>& package);

}  // namespace kbuild::detail
