#pragma once

#include <concepts>
#include <cstdint>

#include "kbuild/detail/visibility.hpp"

namespace kbuild {

/// A size from any integer type, or unset. It is range-checked at launch, so it never wraps.
class Size {
 public:
  constexpr Size() = default;
  template <std::integral T>
  constexpr Size(T value)
      : value_(value > 0 && static_cast<std::int64_t>(value) < 0
                   ? INT64_MAX
                   : static_cast<std::int64_t>(value)),
        is_set_(true) {}

  constexpr bool is_set() const noexcept { return is_set_; }
  constexpr std::int64_t value() const noexcept { return value_; }

 private:
  std::int64_t value_ = 0;
  bool is_set_ = false;
};

/// One to three sizes, or CUDA's `dim3`, or unset.
struct Dim3 {
  constexpr Dim3() = default;
  template <std::integral X, std::integral Y = int, std::integral Z = int>
  constexpr Dim3(X along_x, Y along_y = 1, Z along_z = 1) : x(along_x), y(along_y), z(along_z) {}
  template <class T>
  requires std::integral<decltype(T::z)>
  constexpr Dim3(const T& dim) : Dim3(dim.x, dim.y, dim.z) {}

  Size x, y, z;
};

/// What is unset comes from the kernel's contract.
struct LaunchOptions {
  Dim3 grid{};  ///< in blocks, also with clusters
  Dim3 block{};
  Dim3 cluster{};
  Size shared_bytes{};  ///< dynamic shared memory
  bool cooperative = false;
  /// Programmatic dependent launch: the kernel may start before the one ahead of it has ended.
  bool programmatic = false;
};

}  // namespace kbuild
