#include "commands/run/elements.hpp"

#include <llvm/ADT/APInt.h>

#include <charconv>
#include <cmath>
#include <cstring>

#include "artifacts/canonical.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Integer;
using detail::NumberType;
using llvm::StringRef;

/// NumPy has no such types, so they travel as their bits.
bool is_foreign_to_numpy(const Type& type) {
  return type.name() == "bf16" || type.name().starts_with("f8");
}

llvm::Error parse_integer(std::string_view text, const NumberType& type, std::byte* out) {
  StringRef digits = text == "true" ? "1" : (text == "false" ? "0" : text);
  const bool negative = digits.consume_front("-");
  if (!negative) digits.consume_front("+");
  const unsigned base = digits.consume_front("0x") ? 16 : 10;
  llvm::APInt size;
  if (digits.getAsInteger(base, size)) {
    double ignored = 0;
    return failure('\'', text, "' is not ",
                   StringRef(text).getAsDouble(ignored) ? "a number" : "written as an integer",
                   ", and the kernel takes ", type.type.name());
  }
  const Integer value = size.getActiveBits() > 64
                            ? type.highest + 1
                            : Integer{size.getZExtValue()} * (negative ? -1 : 1);
  if (value < type.lowest || value > type.highest) {
    return failure(text, " does not fit ", type.type.name(), ", which holds ",
                   artifacts::integer_text(type.lowest), " to ",
                   artifacts::integer_text(type.highest));
  }
  std::memcpy(out, &value, type.type.size());
  return llvm::Error::success();
}

}  // namespace

Lanes Lanes::of(const Type& element) {
  const std::string_view name = element.name();
  if (NumberType::of(element) != nullptr) return {&element};
  std::string lane = artifacts::vector_lane(name);
  for (const std::string_view complex :
       {"thrust::complex<", "cuda::std::complex<", "std::complex<"}) {
    if (name.starts_with(complex))
      lane = name.substr(complex.size(), name.size() - complex.size() - 1);
  }
  if (!artifacts::known_layout(lane) || NumberType::of(Type::named(lane)) == nullptr) return {};
  return {&Type::named(lane), element.size() / Type::named(lane).size()};
}

Tensor as_numbers(const Tensor& tensor) {
  const Lanes lanes = Lanes::of(tensor.type());
  if (lanes.lane == nullptr || *lanes.lane == tensor.type()) return tensor;
  Shape shape = tensor.shape();
  shape.push_back(lanes.count);
  return {*lanes.lane, shape, tensor.bytes()};
}

llvm::Error parse_number(std::string_view text, const Type& type, std::byte* out) {
  const NumberType& number = *NumberType::of(type);
  if (number.is_integer()) return parse_integer(text, number, out);
  const std::string_view digits = text.substr(text.starts_with('+') ? 1 : 0);
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error == std::errc::invalid_argument || end != digits.data() + digits.size()) {
    return failure('\'', text, "' is not a number, and the kernel takes ", type.name());
  }
  if (error != std::errc{} || (std::isfinite(value) && std::fabs(value) >= number.overflow)) {
    return failure(text, " is beyond the range of ", type.name());
  }
  number.encode(value, out);
  return llvm::Error::success();
}

Expected<ArrayFile> ArrayFile::open(const std::string& path) {
  auto file = llvm::MemoryBuffer::getFile(path, false, false);
  if (!file) return failure("cannot read ", path, ": ", file.getError().message());
  auto array = NpyArray::parse((*file)->getBuffer());
  if (!array) return failure("cannot read ", path, ": ", toString(array.takeError()));
  return ArrayFile(std::move(*file), std::move(*array));
}

Output ArrayFile::layout_as(const Type& wanted) const {
  const Lanes lanes = Lanes::of(wanted);
  const std::string name = array_.type_name();
  Shape shape = array_.shape;
  const bool is_bits = array_.kind == 'V' || (array_.kind == 'u' && is_foreign_to_numpy(wanted));
  const bool is_complex = array_.kind == 'c' && lanes.count == 2 &&
                          lanes.lane->name() == cat('f', 4 * array_.item_size);
  if ((is_bits || is_complex) && array_.item_size == wanted.size()) return {shape, &wanted};

  const bool has_lanes =
      lanes.count > 1 && array_.item_size == lanes.lane->size() &&
      (name == lanes.lane->name() || (array_.kind == 'u' && is_foreign_to_numpy(*lanes.lane)));
  if (has_lanes && !shape.empty() && shape.back() % lanes.count == 0) {
    shape.back() /= lanes.count;
    if (shape.back() == 1 && shape.size() > 1) shape.pop_back();
    return {shape, &wanted};
  }
  const auto layout = artifacts::known_layout(name);
  return {shape, layout && layout->size == array_.item_size
                     ? &Type::named(name)
                     : &Type::named(name, array_.item_size, 1)};
}

Tensor ArrayFile::read(const Output& layout) const {
  Tensor tensor(*layout.type, *layout.shape);
  array_.copy_to(tensor.bytes());
  return tensor;
}

std::string to_npy(const Tensor& tensor) {
  const Tensor numbers = as_numbers(tensor);
  const Type& type = numbers.type();
  char kind = NumberType::of(type) == nullptr ? 'V' : type.name()[0];
  if (is_foreign_to_numpy(type)) kind = 'u';
  return write_npy(kind, type.size(), numbers.shape(), numbers.bytes());
}

}  // namespace kbuild::tool
