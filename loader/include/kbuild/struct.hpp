#pragma once

// Has launches compare a struct with the kernel's, member by member. Put this beside the struct,
// in its namespace, and list every member, with those of its bases:
//
//   struct Job { const float* in; float* out; int n; };
//   KBUILD_STRUCT(Job, in, out, n);

#ifdef __CUDA_ARCH__
#define KBUILD_STRUCT(Struct, ...) static_assert(true, "")
#else

#include <cstddef>
#include <type_traits>
#include <vector>

#include "kbuild/types.hpp"

namespace kbuild::detail {

struct HostMember {
  const char* name;
  const Type* type;    ///< for an array, of its elements
  const Type* target;  ///< what a pointer points to, else null
  bool target_is_const;
  std::size_t size;  ///< 0 for a bit-field, which has neither a size nor an address
  const void* (*address)(const void* object);
  bool (*is_nonzero)(const void* object);  ///< only for a bit-field
};

struct HostStruct {
  std::vector<HostMember> members;
};

template <class T>
KBUILD_LOCAL HostStruct host_struct_of() {
  return kbuild_members(Tag<T>());
}

/// `Address` and `Value` are closures that take the struct. The first is refused for a bit-field.
template <class T, class Member, class Address, class Value>
KBUILD_LOCAL HostMember describe_member(const char* name, Address, Value) {
  using Element = std::remove_cv_t<std::remove_all_extents_t<Member> >;
  HostMember member{name, &Type::of<Element>(), nullptr, false, 0, nullptr, nullptr};
  if constexpr (std::is_pointer_v<Element> &&
                !std::is_function_v<std::remove_pointer_t<Element> >) {
    member.target = &Type::of_pointee<std::remove_pointer_t<Element> >();
    member.target_is_const = std::is_const_v<std::remove_pointer_t<Element> >;
  }
  if constexpr (std::is_invocable_v<Address, const T&>) {
    member.size = sizeof(Member);
    member.address = [](const void* object) {
      return const_cast<const void*>(Address()(*static_cast<const T*>(object)));
    };
  } else {
    member.is_nonzero = [](const void* object) { return Value()(*static_cast<const T*>(object)); };
  }
  return member;
}

}  // namespace kbuild::detail

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-sizeof-expression): these take the names of types
// and members
#define KBUILD_STRUCT(Struct, ...)                                             \
  template <class KbuildStruct = Struct>                                       \
  ::kbuild::detail::HostStruct kbuild_members(::kbuild::detail::Tag<Struct>) { \
    return {{KBUILD_DETAIL_SCAN(KBUILD_DETAIL_MEMBERS(__VA_ARGS__))}};         \
  }                                                                            \
  static_assert(true)

#define KBUILD_DETAIL_MEMBER(name)                                                                 \
  ::kbuild::detail::describe_member<KbuildStruct, decltype(KbuildStruct::name)>(                   \
      #name,                                                                                       \
      [](const auto& object) -> std::enable_if_t<sizeof(object.name) != 0, const volatile void*> { \
        return &reinterpret_cast<const volatile char&>(object.name);                               \
      },                                                                                           \
      [](const auto& object) { return static_cast<bool>(object.name); })
// NOLINTEND(bugprone-macro-parentheses,bugprone-sizeof-expression)

// A macro cannot call itself, so each member leaves the next call for a later scan: 256 in all.
#define KBUILD_DETAIL_MEMBERS(first, ...) \
  KBUILD_DETAIL_MEMBER(first)             \
  __VA_OPT__(, KBUILD_DETAIL_LATER KBUILD_DETAIL_NOTHING()()(__VA_ARGS__))
#define KBUILD_DETAIL_LATER() KBUILD_DETAIL_MEMBERS
#define KBUILD_DETAIL_NOTHING()
#define KBUILD_DETAIL_SCAN(...) \
  KBUILD_DETAIL_SCAN64(KBUILD_DETAIL_SCAN64(KBUILD_DETAIL_SCAN64(__VA_ARGS__)))
#define KBUILD_DETAIL_SCAN64(...) \
  KBUILD_DETAIL_SCAN16(           \
      KBUILD_DETAIL_SCAN16(KBUILD_DETAIL_SCAN16(KBUILD_DETAIL_SCAN16(__VA_ARGS__))))
#define KBUILD_DETAIL_SCAN16(...) \
  KBUILD_DETAIL_SCAN4(KBUILD_DETAIL_SCAN4(KBUILD_DETAIL_SCAN4(KBUILD_DETAIL_SCAN4(__VA_ARGS__))))
#define KBUILD_DETAIL_SCAN4(...) \
  KBUILD_DETAIL_SCAN1(KBUILD_DETAIL_SCAN1(KBUILD_DETAIL_SCAN1(KBUILD_DETAIL_SCAN1(__VA_ARGS__))))
#define KBUILD_DETAIL_SCAN1(...) __VA_ARGS__

#endif
