#pragma once

#include <string_view>

#include "artifacts/metadata.hpp"

namespace kbuild::detail {

/// PTX of capability 0 fits every device, which leaves the choice of code to the driver.
inline constexpr artifacts::Arch foreign_arch{artifacts::Arch::Code::ptx, 0};

inline bool is_foreign(const artifacts::Image& image) { return image.arch == foreign_arch; }

/// What the code that such a device would run asks of its launches. Empty where that code is
/// compressed.
artifacts::Bounds foreign_bounds(std::string_view code, std::string_view symbol, int capability);

}  // namespace kbuild::detail
