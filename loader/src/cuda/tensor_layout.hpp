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

/// The choices of `TensorMapOptions`, as `kbuild run` and saved calls spell them, in their order.
namespace map_names {
template <std::size_t N>
using Names = std::array<std::string_view, N>;
inline constexpr Names<7> formats{"of_element",         "f32_flush_to_zero", "tf32",
                                  "tf32_flush_to_zero", "u4_align8",         "u4_align16",
                                  "u6_align16"};
inline constexpr Names<7> swizzles{"none",      "32", "64", "128", "128_atom32", "128_atom32_flip8",
                                   "128_atom64"};
inline constexpr Names<3> interleaves{"none", "16", "32"};
inline constexpr Names<4> l2_promotions{"none", "64", "128", "256"};
inline constexpr Names<2> switches{"false", "true"};
}  // namespace map_names

}  // namespace kbuild::detail
