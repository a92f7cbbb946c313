#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "kbuild/types.hpp"

namespace kbuild {

using Shape = std::vector<std::size_t>;

/// Host data, in row-major order, whose element type is chosen at run time.
class KBUILD_API Tensor {
 public:
  /// Zeroed. An empty shape is one element.
  Tensor(const Type& type, Shape shape);
  /// `bytes` must be the size that the shape gives.
  Tensor(const Type& type, Shape shape, std::span<const std::byte> bytes);
  template <class T>
  KBUILD_LOCAL explicit Tensor(const std::vector<T>& values) : Tensor(values, {values.size()}) {}
  template <class T>
  KBUILD_LOCAL Tensor(const std::vector<T>& values, const Shape& shape)
      : Tensor(Type::of<T>(), shape, std::as_bytes(std::span(values))) {}

  const Type& type() const noexcept { return *type_; }
  const Shape& shape() const noexcept { return shape_; }
  /// The number of elements.
  std::size_t size() const noexcept { return bytes_.size() / type_->size(); }
  std::span<std::byte> bytes() noexcept { return bytes_; }
  std::span<const std::byte> bytes() const noexcept { return bytes_; }

  /// `T` must be the element type.
  template <class T>
  KBUILD_LOCAL std::vector<T> values() const {
    std::vector<T> copy(size());
    copy_to(copy.data(), Type::of<T>());
    return copy;
  }
  /// A number as its shortest exact text; anything else as hexadecimal bytes.
  std::string element_text(std::size_t index) const;

 private:
  void copy_to(void* out, const Type& type) const;

  const Type* type_;
  Shape shape_;
  std::vector<std::byte> bytes_;
};

/// An element matches if it is within `absolute + relative * |expected|`, or within `ulps` steps of
/// its own type. All zero asks for equal values. A NaN matches only a NaN.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
  std::uint64_t ulps = 0;
};

struct KBUILD_API Comparison {
  std::size_t elements = 0;
  std::size_t mismatches = 0;
  /// The worst mismatch or, where there is none, the greatest error. For `compare_bits`, the first.
  std::size_t index = 0;
  double error = 0;     ///< absolute, at `index`
  std::string summary;  ///< one finished line

  bool matches() const noexcept { return mismatches == 0; }
};

/// The reference may be of another number type, such as f64. The sizes must be equal.
KBUILD_API Comparison compare(const Tensor& actual, const Tensor& expected,
                              const Tolerance& tolerance = {});
KBUILD_API Comparison compare_bits(const Tensor& actual, const Tensor& expected);

}  // namespace kbuild
