#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "artifacts/hash.hpp"

namespace kbuild::artifacts {

inline constexpr std::string_view artifact_extension = ".bin";
inline constexpr std::string_view unit_extension = ".unit";
inline constexpr std::string_view failure_extension = ".failed";

/// A failure report is this line, then finished text for the loader to show.
inline constexpr std::string_view failure_heading = "kbuild failure report\n";

/// Each character outside ASCII letters, digits and `_` becomes one `_`, so `::` becomes `__`.
std::string sanitize(std::string_view text);

/// `pkg::mod::fn` becomes `pkg/mod__fn.bin`; a name with fewer parts has no file.
std::optional<std::string> artifact_path(std::string_view kernel);

/// The first part of `pkg::mod::fn`.
std::string_view package_of(std::string_view kernel);

std::string unit_file_name(const Hash& unit);

}  // namespace kbuild::artifacts
