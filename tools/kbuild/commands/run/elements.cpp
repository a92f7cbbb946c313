#include "commands/run/elements.hpp"

#include <llvm/ADT/APInt.h>

#include <charconv>
#include <cmath>
#include <cstring>

#include "artifacts/canonical.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Integer;
using detail::is_foreign_to_numpy;
using detail::NumberType;
using llvm::StringRef;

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
      lanes.lane != nullptr && *lanes.lane != wanted && array_.item_size == lanes.lane->size() &&
      (name == lanes.lane->name() || (array_.kind == 'u' && is_foreign_to_numpy(*lanes.lane)));
  if (has_lanes && lanes.count == 1) return {shape, &wanted};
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

}  // namespace kbuild::tool
