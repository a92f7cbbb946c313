#include <cmath>
#include <cstring>
#include <limits>

#include "artifacts/text.hpp"
#include "call/shape.hpp"
#include "check/numbers.hpp"
#include "kbuild/error.hpp"

namespace kbuild {

using artifacts::cat;
using artifacts::Integer;
using detail::NumberType;

namespace {

constexpr long double infinite = std::numeric_limits<long double>::infinity();

const std::byte* element(const Tensor& tensor, std::size_t index) {
  return tensor.bytes().data() + index * tensor.type().size();
}

void require_same_size(const Tensor& actual, const Tensor& expected) {
  if (actual.size() == expected.size()) return;
  throw Error(ErrorCode::extent,
              cat("cannot compare ", artifacts::counted(actual.size(), "element"),
                  " with a reference of ", expected.size()));
}

/// A float's place among its type's values, where neighbours differ by one.
Integer rank_of(const void* bytes, std::size_t size) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes, size);
  const std::uint64_t sign = std::uint64_t{1} << (8 * size - 1);
  return (bits & sign) != 0 ? -Integer{bits & ~sign} : Integer{bits};
}

bool is_within_ulps(const NumberType& type, const void* actual, long double expected,
                    std::uint64_t ulps) {
  if (type.is_integer())
    return std::fabs(type.read(actual) - expected) <= static_cast<long double>(ulps);
  std::uint64_t rounded = 0;
  type.encode(static_cast<double>(expected), &rounded);
  const Integer steps = rank_of(actual, type.type.size()) - rank_of(&rounded, type.type.size());
  return (steps < 0 ? -steps : steps) <= ulps;
}

long double error_between(long double actual, long double expected) {
  if (std::isnan(actual) || std::isnan(expected))
    return std::isnan(actual) == std::isnan(expected) ? 0 : infinite;
  return actual == expected ? 0 : std::fabs(actual - expected);
}

void summarize(Comparison& result, const Tensor& actual, const Tensor& expected,
               std::string_view which) {
  result.summary = result.matches()
                       ? cat("all ", result.elements, " elements match")
                       : cat(result.mismatches, " of ", result.elements, " elements differ");
  if (result.matches() && result.error == 0) return;
  const Shape& shape = expected.shape().size() > 1 ? expected.shape() : actual.shape();
  result.summary +=
      cat("; the ", which, " is at ", detail::index_text(result.index, shape), ": ",
          actual.element_text(result.index), ", expected ", expected.element_text(result.index));
}

}  // namespace

Comparison compare(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  const NumberType* actual_type = NumberType::of(actual.type());
  const NumberType* expected_type = NumberType::of(expected.type());
  if (actual_type == nullptr || expected_type == nullptr) return compare_bits(actual, expected);
  require_same_size(actual, expected);

  Comparison result{actual.size()};
  long double worst = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    // Most are the same bits, and decoding them is slow.
    if (actual_type == expected_type &&
        std::memcmp(element(actual, i), element(expected, i), actual.type().size()) == 0) {
      continue;
    }
    const long double wanted = expected_type->read(element(expected, i));
    const long double error = error_between(actual_type->read(element(actual, i)), wanted);
    if (error == 0) continue;
    const bool matches = error != infinite &&
                         (error <= tolerance.absolute + tolerance.relative * std::fabs(wanted) ||
                          (tolerance.ulps > 0 && is_within_ulps(*actual_type, element(actual, i),
                                                                wanted, tolerance.ulps)));
    if (!matches && result.mismatches++ == 0) worst = 0;
    if (error > worst && (!matches || result.matches())) {
      worst = error;
      result.index = i;
    }
  }
  result.error = static_cast<double>(worst);
  summarize(result, actual, expected, "worst");
  return result;
}

Comparison compare_bits(const Tensor& actual, const Tensor& expected) {
  if (actual.type() != expected.type()) {
    throw Error(ErrorCode::element_type, cat("cannot compare ", actual.type().name(),
                                             " with a reference of ", expected.type().name()));
  }
  require_same_size(actual, expected);
  Comparison result{actual.size()};
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (std::memcmp(element(actual, i), element(expected, i), actual.type().size()) != 0 &&
        result.mismatches++ == 0) {
      result.index = i;
    }
  }
  const NumberType* type = NumberType::of(actual.type());
  if (type != nullptr && !result.matches()) {
    result.error = static_cast<double>(error_between(type->read(element(actual, result.index)),
                                                     type->read(element(expected, result.index))));
  }
  summarize(result, actual, expected, "first");
  return result;
}

}  // namespace kbuild
