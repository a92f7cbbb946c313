#pragma once

#include <string>

#include "artifacts/expression.hpp"
#include "kbuild/types.hpp"

namespace kbuild::detail {

/// Reads and writes values of a number type that is known only at run time.
class NumberType {
 public:
  /// Null for a type that is no number.
  static const NumberType* of(const Type& type);

  bool is_integer() const { return decode == nullptr; }
  artifacts::Integer read_integer(const void* bytes) const;
  /// Exact for every type, 64-bit integers included.
  long double read(const void* bytes) const;

  const Type& type;
  artifacts::Integer lowest = 0;
  artifacts::Integer highest = 0;
  double (*decode)(const void* bytes) = nullptr;        ///< floating point only
  void (*encode)(double value, void* bytes) = nullptr;  ///< floating point only; it rounds
  double overflow = 0;                                  ///< the least size that rounds out of range
};

/// The shortest text that gives the value back.
std::string number_text(const NumberType& type, const void* bytes);

}  // namespace kbuild::detail
