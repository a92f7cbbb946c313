#pragma once

// The parameter types of generated headers. Each converts only from what could be right, so a
// wrong type is a failed conversion at the call, and hands the rest to the checks of a launch.

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "kbuild/kbuild.hpp"

namespace kbuild::detail {

/// Refuses a kernel unless it has the signature that the header was made from, and the same members
/// of structs, where both sides know those.
KBUILD_API void require_signature(const Kernel& kernel, std::uint64_t signature_hash,
                                  std::uint64_t definitions_hash = 0);
KBUILD_API void require_signature(const Family& family, std::uint64_t signature_hash);

KBUILD_LOCAL inline Kernel load_typed(const char* name, std::uint64_t signature_hash,
                                      std::uint64_t definitions_hash = 0) {
  Kernel kernel = load_kernel(name);
  require_signature(kernel, signature_hash, definitions_hash);
  return kernel;
}

/// The last part of a name before any template arguments, which compilers all print alike.
constexpr std::string_view plain_name(std::string_view name) {
  name = name.substr(0, name.find_first_of("<;]"));
  return name.substr(name.find_last_of(": ") + 1);
}

template <class T>
constexpr std::string_view spelled() {
  const std::string_view function = __PRETTY_FUNCTION__;
  return plain_name(function.substr(function.find("T = ") + 4));
}

/// The canonical name of a number type, else `plain_name`.
template <class T>
constexpr std::string_view short_name() {
  if constexpr (std::is_same_v<T, bool>) {
    return "bool";
  } else if constexpr (IntegerLike<T> && !std::is_enum_v<T>) {
    constexpr std::string_view names[2][4] = {{"u8", "u16", "u32", "u64"},
                                              {"i8", "i16", "i32", "i64"}};
    return names[std::is_signed_v<T> ? 1 : 0][__builtin_ctz(sizeof(T))];
  } else {
    constexpr std::string_view aliases[][2] = {
        {"float", "f32"},          {"double", "f64"},
        {"Half", "f16"},           {"__half", "f16"},
        {"_Float16", "f16"},       {"BFloat16", "bf16"},
        {"__nv_bfloat16", "bf16"}, {"__bf16", "bf16"},
        {"Float8E4M3", "f8e4m3"},  {"__nv_fp8_e4m3", "f8e4m3"},
        {"Float8E5M2", "f8e5m2"},  {"__nv_fp8_e5m2", "f8e5m2"}};
    for (const auto& alias : aliases) {
      if (alias[0] == spelled<T>()) return alias[1];
    }
    return spelled<T>();
  }
}

template <std::size_t N>
struct Name {
  constexpr Name(const char (&literal)[N]) {
    for (std::size_t i = 0; i < N; ++i) text[i] = literal[i];
  }
  /// An empty name leaves the type to the checks of the launch.
  template <class T>
  constexpr bool fits() const {
    return N == 1 || short_name<std::remove_cv_t<T>>() == text;
  }
  char text[N] = {};
};

/// Loads on first use. A failure is thrown, and the next use tries again.
template <Name name, std::uint64_t signature_hash, std::uint64_t definitions_hash = 0>
KBUILD_LOCAL const Kernel& typed_kernel() {
  static const Kernel kernel = load_typed(name.text, signature_hash, definitions_hash);
  return kernel;
}

template <Name name, std::uint64_t signature_hash>
KBUILD_LOCAL const Family& typed_family() {
  static const Family family = [] {
    Family loaded = load_family(name.text);
    require_signature(loaded, signature_hash);
    return loaded;
  }();
  return family;
}

/// Has a header's class hold `T` against the kernel's struct. A type that is only declared passes.
template <class Checker, class T>
void check_struct() {
  if constexpr (!std::is_void_v<Checker> && (std::is_class_v<T> || std::is_union_v<T>)) {
    // It is compiled but never run, as a struct may point to its own kind.
    if constexpr (requires { sizeof(T); }) (void)&Checker::template check<std::remove_cv_t<T>>;
  }
}

/// A name that both bases have is ambiguous here even if it is private, unlike one that `T` lacks.
template <class T, class Probe>
struct Beside : T, Probe {};
template <class T>
concept Derivable = std::is_class_v<T> && !std::is_final_v<T>;

enum class MemberUse : std::uint8_t { value, reads, writes };

template <class Member, Name name, MemberUse use, class Checker>
struct MemberCheck {
  using Item = std::remove_all_extents_t<Member>;
  using Target = std::conditional_t<use == MemberUse::value, Item, std::remove_pointer_t<Item>>;

  static constexpr bool has_type =
      name.template fits<Target>() && (use == MemberUse::value || std::is_pointer_v<Item>)&&(
                                          use != MemberUse::writes || !std::is_const_v<Target>);
  static void descend() { check_struct<Checker, Target>(); }
};

// NOLINTBEGIN(bugprone-macro-parentheses): these take the names of members
#define KBUILD_DETAIL_CHECK_MEMBER(member, Probe, path, type, name, use, Checker)               \
  if constexpr (requires(T & object) { object.member; }) {                                      \
    using Check = ::kbuild::detail::MemberCheck<decltype(T::member), name,                      \
                                                ::kbuild::detail::MemberUse::use, Checker>;     \
    static_assert(Check::has_type, "kbuild: " path " is " type " in the kernel, but not here"); \
    Check::descend();                                                                           \
  } else if constexpr (::kbuild::detail::Derivable<T>) {                                        \
    static_assert(                                                                              \
        !requires(::kbuild::detail::Beside<T, Probe> & object) { object.member; },              \
        "kbuild: the kernel has " path ", but this struct has no such member");                 \
  }                                                                                             \
  static_assert(true)
#define KBUILD_DETAIL_CHECK_PLACE(member, path, offset, size)                 \
  if constexpr (requires(T & object) { sizeof(object.member); }) {            \
    static_assert(offsetof(T, member) == offset && sizeof(T::member) == size, \
                  "kbuild: " path " is " #size " bytes at offset " #offset    \
                  " in the kernel, but not here");                            \
  }                                                                           \
  static_assert(true)
// NOLINTEND(bugprone-macro-parentheses)

/// What `unchecked` gives is taken everywhere.
#define KBUILD_TYPED_PARAMETER(Self)  \
  template <std::same_as<Argument> T> \
  Self(const T& any) : Argument(any) {}

struct Whole : Argument {
  KBUILD_TYPED_PARAMETER(Whole)
  template <IntegerLike T>
  Whole(T value) : Argument(value) {}
};

template <Name name>
struct Real : Argument {
  KBUILD_TYPED_PARAMETER(Real)
  template <class T>
  requires(std::is_arithmetic_v<T> || name.template fits<T>()) Real(T value) : Argument(value) {}
};

template <Name name, class Checker = void>
struct Value : Argument {
  KBUILD_TYPED_PARAMETER(Value)
  template <class T>
  requires(!std::is_same_v<T, Argument> && !is_device_memory<T> && name.template fits<T>())
      Value(const T& value)
      : Argument(value) {
    check_struct<Checker, T>();
  }
  Value(const TensorMap& map) requires(std::string_view(name.text) == "CUtensorMap_st")
      : Argument(map) {}
};

template <Name element, class Checker = void>
struct Writable : Argument {
  KBUILD_TYPED_PARAMETER(Writable)
  Writable(std::nullptr_t) : Argument(nullptr) {}
  template <class T>
  requires(element.template fits<T>()) Writable(Buffer<T>& buffer) : Argument(buffer) {
    check_struct<Checker, T>();
  }
  template <class T>
  requires(!std::is_const_v<T> && element.template fits<T>()) Writable(T* pointer)
      : Argument(pointer) {
    check_struct<Checker, T>();
  }
  template <class T>
  requires(!std::is_const_v<T> && element.template fits<T>()) Writable(const BufferView<T>& view)
      : Argument(view) {
    check_struct<Checker, T>();
  }
};

template <Name element, class Checker = void>
struct Readable : Argument {
  KBUILD_TYPED_PARAMETER(Readable)
  Readable(std::nullptr_t) : Argument(nullptr) {}
  template <class T>
  requires(element.template fits<T>()) Readable(const Buffer<T>& buffer) : Argument(buffer) {
    check_struct<Checker, T>();
  }
  template <class T>
  requires(element.template fits<T>()) Readable(T* pointer) : Argument(pointer) {
    check_struct<Checker, T>();
  }
  template <class T>
  requires(element.template fits<T>()) Readable(const BufferView<T>& view) : Argument(view) {
    check_struct<Checker, T>();
  }
};

/// A family's parameter, whose type differs among the variants.
template <class First, class... Others>
struct OneOf : Argument {
  template <class T>
  requires std::is_convertible_v<T, First> OneOf(T&& value)
      : Argument(First(static_cast<T&&>(value))) {}
  template <class T>
  requires(!std::is_convertible_v<T, First> && (std::is_convertible_v<T, Others> || ...))
      OneOf(T&& value)
      : Argument(OneOf<Others...>(static_cast<T&&>(value))) {}
};

#undef KBUILD_TYPED_PARAMETER

}  // namespace kbuild::detail
