#pragma once

// Why a kernel was not found.

#include <memory>
#include <string>
#include <vector>

#include "call/place.hpp"

namespace kbuild::detail {

/// Throws the report of the source that `member` would have come from, if that failed to build.
/// `name` may be empty, where only the path is known.
void throw_if_build_failed(const Place& place, const std::string& member, const std::string& name);

/// `name` is a kernel's or a package's.
Error missing_name(const std::string& name,
                   const std::vector<std::shared_ptr<const Place>>& places);
Error missing_file(const std::string& path, const Place& place, const std::string& member);

}  // namespace kbuild::detail
