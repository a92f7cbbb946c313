#pragma once

#include <array>

#include "kbuild/tensor_map.hpp"

namespace kbuild::detail {

/// A tensor map as the driver takes it: innermost dimension first, and strides in bytes.
struct TensorLayout {
  static constexpr std::size_t max_rank = 5;

  /// Holds the options against each of cuda.h's rules and the buffer's size, and throws with all
  /// that they break. It needs no driver.
  static TensorLayout of(const ArgumentData& buffer, const TensorMapOptions& options);

  unsigned data_type = 0;
  unsigned rank = 0;
  std::array<std::uint64_t, max_rank> shape{}, strides{};
  std::array<std::uint32_t, max_rank> box{}, steps{};
};

const Type& tensor_map_type();

}  // namespace kbuild::detail
