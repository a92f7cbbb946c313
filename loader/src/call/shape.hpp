#pragma once

#include <string>

#include "kbuild/tensor.hpp"

namespace kbuild::detail {

/// Throws where it overflows.
std::size_t element_count(const Shape& shape);

/// "5", or with more dimensions "5 (1, 2)".
std::string index_text(std::size_t index, const Shape& shape);

}  // namespace kbuild::detail
