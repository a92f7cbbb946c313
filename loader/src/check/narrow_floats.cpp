#include <algorithm>
#include <cmath>
#include <limits>

#include "kbuild/types.hpp"

namespace kbuild {
namespace {

struct Format {
  int exponent_bits;
  int mantissa_bits;
  unsigned greatest;  // the bits of the greatest finite value
  bool has_infinity;
  bool saturates;

  unsigned sign() const { return 1U << (exponent_bits + mantissa_bits); }
  int least_exponent() const { return 2 - (1 << (exponent_bits - 1)); }

  unsigned encode(double value) const {
    if (std::isnan(value)) return sign() - 1;
    const double size = std::min(std::fabs(value), 1e300);
    const int exponent =
        size == 0 ? least_exponent() : std::max(std::ilogb(size), least_exponent());
    // The steps include the leading 1, so a carry out of the mantissa raises the exponent.
    const auto steps =
        static_cast<unsigned>(std::nearbyint(std::ldexp(size, mantissa_bits - exponent)));
    const unsigned bits =
        (static_cast<unsigned>(exponent - least_exponent()) << mantissa_bits) + steps;
    return std::min(bits, saturates ? greatest : greatest + 1) | (std::signbit(value) ? sign() : 0);
  }

  float decode(unsigned bits) const {
    const unsigned size = bits & (sign() - 1);
    const unsigned biased = std::max(size >> mantissa_bits, 1U) - 1;
    float value = std::ldexp(static_cast<float>(size - (biased << mantissa_bits)),
                             static_cast<int>(biased) + least_exponent() - mantissa_bits);
    if (size > greatest) {
      value = has_infinity && size == greatest + 1 ? std::numeric_limits<float>::infinity()
                                                   : std::numeric_limits<float>::quiet_NaN();
    }
    return (bits & sign()) != 0 ? -value : value;
  }
};

constexpr Format half{5, 10, 0x7bff, true, false};
constexpr Format bfloat16{8, 7, 0x7f7f, true, false};
constexpr Format e4m3{4, 3, 0x7e, false, true};
constexpr Format e5m2{5, 2, 0x7b, true, true};

}  // namespace

Half Half::from(double value) noexcept { return {static_cast<std::uint16_t>(half.encode(value))}; }
Half::operator float() const noexcept { return half.decode(bits); }

BFloat16 BFloat16::from(double value) noexcept {
  return {static_cast<std::uint16_t>(bfloat16.encode(value))};
}
BFloat16::operator float() const noexcept { return bfloat16.decode(bits); }

Float8E4M3 Float8E4M3::from(double value) noexcept {
  return {static_cast<std::uint8_t>(e4m3.encode(value))};
}
Float8E4M3::operator float() const noexcept { return e4m3.decode(bits); }

Float8E5M2 Float8E5M2::from(double value) noexcept {
  return {static_cast<std::uint8_t>(e5m2.encode(value))};
}
Float8E5M2::operator float() const noexcept { return e5m2.decode(bits); }

}  // namespace kbuild
