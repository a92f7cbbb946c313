#pragma once

// Tensors as NumPy has them.

#include "kbuild/tensor.hpp"

namespace kbuild::detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// An element as numbers: a `float4` is four f32. A struct of the user's has no `lane`.
struct Lanes {
  static Lanes of(const Type& element);

  const Type* lane = nullptr;
  std::size_t count = 1;
};

/// A tensor of vectors as one of their lanes, with one more dimension.
Tensor as_numbers(const Tensor& tensor);

/// NumPy has no such types, so they travel as their bits.
bool is_foreign_to_numpy(const Type& type);

/// `kind` is NumPy's letter.
std::string write_npy(char kind, std::size_t item_size, const std::vector<std::size_t>& shape,
                      std::span<const std::byte> data);

std::string to_npy(const Tensor& tensor);

}  // namespace kbuild::detail
