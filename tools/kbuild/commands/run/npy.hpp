#pragma once

// NumPy's .npy files, format versions 1 to 3.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.hpp"

namespace kbuild::tool {

/// A view of a file's bytes. Parsing it allocates nothing that the file could make large.
struct NpyArray {
  static Expected<NpyArray> parse(std::string_view file);

  /// Copies the elements out, little-endian and in row-major order.
  void copy_to(std::span<std::byte> out) const;
  /// "f32", "bool", "complex64", "V16".
  std::string type_name() const;

  char kind = 0;  ///< NumPy's letter: b, i, u, f, c or V
  std::size_t item_size = 0;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<std::size_t> shape;
  std::string_view data;
};

}  // namespace kbuild::tool
