#include "kbuild/tensor.hpp"

#include <algorithm>

#include "artifacts/text.hpp"
#include "call/shape.hpp"
#include "check/numbers.hpp"
#include "cuda/allocation.hpp"

namespace kbuild {

using artifacts::cat;
using artifacts::join;

std::size_t detail::element_count(const Shape& shape) {
  if (std::count(shape.begin(), shape.end(), 0) > 0) return 0;
  std::size_t count = 1;
  for (const std::size_t size : shape) {
    if (__builtin_mul_overflow(count, size, &count)) {
      throw Error(ErrorCode::overflow,
                  cat("the shape ", join(shape, " x "), " has too many elements"));
    }
  }
  return count;
}

std::string detail::index_text(std::size_t index, const Shape& shape) {
  if (shape.size() < 2) return cat(index);
  Shape position(shape.size());
  for (std::size_t axis = shape.size(), rest = index; axis-- > 0; rest /= shape[axis])
    position[axis] = rest % shape[axis];
  return cat(index, " (", join(position, ", "), ')');
}

Tensor::Tensor(const Type& type, Shape shape) : type_(&type), shape_(std::move(shape)) {
  if (type.size() == 0) {
    throw Error(ErrorCode::element_type,
                cat("a tensor cannot hold ", type.name(), ", which has no size; use u8"));
  }
  bytes_.resize(detail::allocation_size(detail::element_count(shape_), type));
}

Tensor::Tensor(const Type& type, Shape shape, std::span<const std::byte> bytes)
    : Tensor(type, std::move(shape)) {
  if (bytes.size() != bytes_.size()) {
    throw Error(ErrorCode::extent, cat("a tensor of ", size(), ' ', type.name(), " elements has ",
                                       bytes_.size(), " bytes, but ", bytes.size(), " were given"));
  }
  std::copy(bytes.begin(), bytes.end(), bytes_.begin());
}

void Tensor::copy_to(void* out, const Type& type) const {
  if (type != *type_) {
    throw Error(ErrorCode::element_type,
                cat("the tensor holds ", type_->name(), ", not ", type.name()));
  }
  std::copy(bytes_.begin(), bytes_.end(), static_cast<std::byte*>(out));
}

std::string Tensor::element_text(std::size_t index) const {
  if (index >= size())
    throw Error(ErrorCode::out_of_range,
                cat("there is no element ", index, ": the tensor holds ", size()));
  const auto element = bytes().subspan(index * type_->size(), type_->size());
  if (const auto* number = detail::NumberType::of(*type_))
    return number_text(*number, element.data());
  return "bytes:" + join(element, "", [](std::byte byte) {
           constexpr std::string_view digits = "0123456789abcdef";
           return cat(digits[std::to_integer<unsigned>(byte) / 16],
                      digits[std::to_integer<unsigned>(byte) % 16]);
         });
}

}  // namespace kbuild
