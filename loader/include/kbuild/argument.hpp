#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "kbuild/buffer.hpp"
#include "kbuild/types.hpp"

namespace kbuild {

class TensorMap;

namespace detail {

struct ArgumentData {
  enum class Kind : std::uint8_t {
    signed_integer,
    unsigned_integer,
    value,
    buffer,
    pointer,
    null,
    tensor_map,
    moved_from
  };
  static constexpr std::size_t inline_bytes = 16;
  /// That of a buffer which is only described.
  static constexpr std::uintptr_t unknown_address = 4096;

  Kind kind;
  bool is_const = false;
  bool unchecked = false;
  const Type* type = nullptr;  // of the elements, for a buffer
  // An integer is widened to 64 bits, whose low bytes then serve any narrower parameter. A buffer
  // is its address and its length, and a pointer its address. A value that does not fit is a
  // pointer to it.
  std::uint64_t words[2] = {};
  const Context* context = nullptr;
  Allocation* allocation = nullptr;
};

template <class T>
inline constexpr bool is_device_memory = false;
template <class T>
inline constexpr bool is_device_memory<Buffer<T>> = true;
template <class T>
inline constexpr bool is_device_memory<BufferView<T>> = true;
template <>
inline constexpr bool is_device_memory<TensorMap> = true;

template <class T>
inline constexpr bool is_data_pointer =
    std::is_pointer_v<T> && !std::is_function_v<std::remove_pointer_t<T>>;

template <class T>
inline constexpr bool is_host_memory = std::is_array_v<T> || !std::is_trivially_destructible_v<T>;
template <class T, std::size_t N>
inline constexpr bool is_host_memory<std::span<T, N>> = true;

template <class T>
concept IntegerLike = (std::is_integral_v<T> ||
                       (std::is_enum_v<T> && std::is_convertible_v<T, int>)) &&
                      sizeof(T) <= 8;

}  // namespace detail

/// One argument of a launch, described for checking. A `std::vector<Argument>` is a call put
/// together at run time. Values of up to 16 bytes are copied; larger ones and buffers are borrowed.
class KBUILD_API Argument {
  using Data = detail::ArgumentData;
  using Kind = Data::Kind;

 public:
  template <class T>
  KBUILD_LOCAL Argument(Buffer<T>& buffer)
      : Argument(buffer.storage_.memory(), Type::of<T>(), false) {}
  template <class T>
  KBUILD_LOCAL Argument(const Buffer<T>& buffer)
      : Argument(buffer.storage_.memory(), Type::of<T>(), true) {}
  template <class T>
  Argument(const Buffer<T>&& temporary) = delete;
  template <class T>
  KBUILD_LOCAL Argument(const BufferView<T>& view)
      : Argument(view.memory_, Type::of<T>(), std::is_const_v<T>) {}
  Argument(const TensorMap& map);
  Argument(const TensorMap&& temporary) = delete;
  Argument(std::nullptr_t) : data_{Kind::null} {}

  template <class T, class Value = std::remove_cvref_t<T>>
  requires(!detail::is_device_memory<Value> && !std::is_base_of_v<Argument, Value> &&
           !std::is_null_pointer_v<Value>) KBUILD_LOCAL Argument(T&& value)
      : data_{Kind::value} {
    static_assert(!detail::is_host_memory<Value>,
                  "kbuild: a kernel cannot take a host array or container. Pass a device pointer, "
                  "a kbuild::Buffer or a kbuild::BufferView.");
    static_assert(sizeof(Value) <= Data::inline_bytes || std::is_lvalue_reference_v<T>,
                  "kbuild: an Argument borrows a value of over 16 bytes; give it a variable.");
    if constexpr (detail::is_data_pointer<Value>) {
      point_to(value);
    } else {
      hold<Value>(value);
    }
  }

  // Member by member: a block copy of what was only just stored stalls the processor.
  Argument(const Argument& other) noexcept
      : data_{other.data_.kind,
              other.data_.is_const,
              other.data_.unchecked,
              other.data_.type,
              {other.data_.words[0], other.data_.words[1]},
              other.data_.context,
              other.data_.allocation} {}
  Argument& operator=(const Argument&) = default;

  /// A buffer that need not exist, for `Signature::check`. `T` may be const.
  template <class T>
  KBUILD_LOCAL static Argument describe_buffer(std::size_t count,
                                               std::uintptr_t address = Data::unknown_address) {
    return {{address, count}, Type::of<T>(), std::is_const_v<T>};
  }
  /// Untyped memory as elements of a type chosen at run time.
  static Argument buffer(BufferView<std::byte> memory, const Type& element);
  /// A value of a type chosen at run time, from `type.size()` bytes.
  static Argument value(const void* bytes, const Type& type);

 private:
  friend detail::Access;
  template <class T>
  friend Argument unchecked(T&& value);

  explicit Argument(Data data) : data_(data) {}
  Argument(const detail::Memory& memory, const Type& element, bool is_const)
      : data_{memory.moved_from ? Kind::moved_from : Kind::buffer,
              is_const,
              false,
              &element,
              {memory.address, memory.count},
              memory.context,
              memory.allocation} {}

  template <class T>
  KBUILD_LOCAL void point_to(T* pointer) {
    data_.kind = Kind::pointer;
    data_.is_const = std::is_const_v<T>;
    data_.type = &Type::of_pointee<T>();
    data_.words[0] = reinterpret_cast<std::uintptr_t>(pointer);
  }

  template <class T>
  KBUILD_LOCAL void hold(const T& value) {
    data_.type = &Type::of<T>();
    if constexpr (detail::IntegerLike<T>) {
      using Number = typename std::conditional_t<std::is_enum_v<T>, std::underlying_type<T>,
                                                 std::type_identity<T>>::type;
      data_.kind = std::is_signed_v<Number> ? Kind::signed_integer : Kind::unsigned_integer;
      data_.words[0] = static_cast<std::uint64_t>(value);
    } else if constexpr (sizeof(T) <= Data::inline_bytes) {
      __builtin_memcpy(data_.words, static_cast<const void*>(__builtin_addressof(value)),
                       sizeof(T));
    } else {
      data_.words[0] = reinterpret_cast<std::uintptr_t>(__builtin_addressof(value));
    }
  }

  Data data_;
};

/// Passes a value's bytes, a raw pointer or a buffer's address with no check but that the size is
/// the parameter's.
template <class T>
Argument unchecked(T&& value) {
  using Value = std::remove_cvref_t<T>;
  Argument argument(nullptr);
  if constexpr (std::is_pointer_v<Value>) {
    argument = reinterpret_cast<std::uintptr_t>(value);
  } else {
    argument = static_cast<T&&>(value);
  }
  argument.data_.unchecked = true;
  return argument;
}

}  // namespace kbuild
