#include "check/numbers.hpp"

#include <array>
#include <charconv>
#include <cstring>
#include <limits>

namespace kbuild::detail {
namespace {

template <class T>
NumberType integer() {
  return {Type::of<T>(), std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
}

template <class T>
NumberType floating(double overflow) {
  const auto decode = [](const void* bytes) -> double {
    T value;
    std::memcpy(&value, bytes, sizeof value);
    return static_cast<std::conditional_t<std::is_class_v<T>, float, T>>(value);
  };
  const auto encode = [](double number, void* bytes) {
    T value;
    if constexpr (std::is_class_v<T>) {
      value = T::from(number);
    } else {
      value = static_cast<T>(number);
    }
    std::memcpy(bytes, &value, sizeof value);
  };
  return {Type::of<T>(), 0, 0, decode, encode, overflow};
}

}  // namespace

const NumberType* NumberType::of(const Type& type) {
  static const std::array all{floating<float>(0x1.ffffffp127),
                              floating<double>(std::numeric_limits<double>::infinity()),
                              floating<Half>(65520),
                              floating<BFloat16>(0x1.ffp127),
                              floating<Float8E4M3>(464),
                              floating<Float8E5M2>(61440),
                              integer<bool>(),
                              integer<std::int8_t>(),
                              integer<std::int16_t>(),
                              integer<std::int32_t>(),
                              integer<std::int64_t>(),
                              integer<std::uint8_t>(),
                              integer<std::uint16_t>(),
                              integer<std::uint32_t>(),
                              integer<std::uint64_t>()};
  for (const NumberType& number : all) {
    if (number.type == type) return &number;
  }
  return nullptr;
}

artifacts::Integer NumberType::read_integer(const void* bytes) const {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes, type.size());
  const artifacts::Integer value = bits;
  return lowest < 0 && value > highest ? value + 2 * lowest : value;
}

long double NumberType::read(const void* bytes) const {
  return is_integer() ? static_cast<long double>(read_integer(bytes)) : decode(bytes);
}

std::string number_text(const NumberType& type, const void* bytes) {
  if (type.is_integer()) return artifacts::integer_text(type.read_integer(bytes));
  std::array<char, 32> text{};
  const double value = type.decode(bytes);
  if (type.type.size() == sizeof(double)) {
    std::to_chars(text.begin(), text.end(), value);
  } else {
    std::to_chars(text.begin(), text.end(), static_cast<float>(value));
  }
  return text.data();
}

}  // namespace kbuild::detail
