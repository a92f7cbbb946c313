#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <typeinfo>

#include "kbuild/detail/visibility.hpp"

namespace kbuild {

/// Host types for CUDA's narrow floats, for programs that include no CUDA header. They match the
/// same parameters as `__half`, `__nv_bfloat16`, `__nv_fp8_e4m3` and `__nv_fp8_e5m2`.
/// `from` rounds to nearest even; the fp8 types saturate, as CUDA's do.
struct KBUILD_API Half {
  std::uint16_t bits;
  static Half from(double value) noexcept;
  explicit operator float() const noexcept;
};

struct KBUILD_API BFloat16 {
  std::uint16_t bits;
  static BFloat16 from(double value) noexcept;
  explicit operator float() const noexcept;
};

struct KBUILD_API Float8E4M3 {
  std::uint8_t bits;
  static Float8E4M3 from(double value) noexcept;
  explicit operator float() const noexcept;
};

struct KBUILD_API Float8E5M2 {
  std::uint8_t bits;
  static Float8E5M2 from(double value) noexcept;
  explicit operator float() const noexcept;
};

namespace detail {
struct Access;
struct HostStruct;
/// Argument-dependent lookup finds what KBUILD_STRUCT declares through this, for exactly `T`.
template <class T>
struct Tag {};
template <class T>
KBUILD_LOCAL HostStruct host_struct_of();
}  // namespace detail

/// A type as kbuild compares it: by canonical name, size and alignment. Types last until exit.
class KBUILD_API Type {
 public:
  /// Local, as two libraries may each have a struct of one name.
  template <class T>
  KBUILD_LOCAL static const Type& of() {
    using Plain = std::remove_cv_t<T>;
    if constexpr (requires { kbuild_members(detail::Tag<Plain>()); }) {
      static const Type type(from_mangled(mangled<Plain>(), sizeof(T), alignof(T)),
                             &detail::host_struct_of<Plain>);
      return type;
    } else {
      static const Type& type = from_mangled(mangled<Plain>(), sizeof(T), alignof(T));
      return type;
    }
  }
  /// What a `T*` points to. The size is 0 for void, and for a type that is only declared.
  template <class T>
  KBUILD_LOCAL static const Type& of_pointee() {
    if constexpr (!std::is_void_v<T> && requires { sizeof(T); }) {
      return of<T>();
    } else {
      static const Type& type = from_mangled(mangled<std::remove_cv_t<T>>(), 0, 1);
      return type;
    }
  }
  /// A scalar or vector type by canonical name, such as "f32" or "float4".
  static const Type& named(std::string_view name);
  /// Any other type, such as a struct that the program knows only from a signature.
  static const Type& named(std::string_view name, std::size_t size, std::size_t align);

  std::string_view name() const noexcept { return name_; }
  std::size_t size() const noexcept { return size_; }
  std::size_t align() const noexcept { return align_; }

  friend bool operator==(const Type& a, const Type& b) noexcept { return a.key_ == b.key_; }

 private:
  friend detail::Access;
  using Describe = detail::HostStruct (*)();

  Type(std::string_view name, std::size_t size, std::size_t align);
  Type(const Type& plain, Describe describe) : Type(plain) { describe_ = describe; }

  /// Takes the name of a pointer to the type.
  static const Type& from_mangled(const char* pointer, std::size_t size, std::size_t align);
  static const char* name_of_caught();

#ifdef __GXX_RTTI
  template <class T>
  KBUILD_LOCAL static const char* mangled() {
    return typeid(T*).name();
  }
#else
  // Without RTTI, a thrown object still carries its type's name.
  template <class T>
  KBUILD_LOCAL static const char* mangled() {
    try {
      throw static_cast<T*>(nullptr);
    } catch (...) {
      return name_of_caught();
    }
  }
#endif

  std::uint64_t key_;
  std::size_t size_;
  std::size_t align_;
  std::string_view name_;
  Describe describe_ = nullptr;  // where KBUILD_STRUCT lists its members
};

}  // namespace kbuild
