#include "kbuild/argument.hpp"

#include <cstring>

#include "check/numbers.hpp"

namespace kbuild {

Argument Argument::buffer(BufferView<std::byte> memory, const Type& element) {
  return {memory.memory_.reinterpret(Type::of<std::byte>(), element), element, false};
}

Argument Argument::value(const void* bytes, const Type& type) {
  Data data{.kind = Kind::value, .type = &type};
  const detail::NumberType* number = detail::NumberType::of(type);
  if (number != nullptr && number->is_integer()) {
    data.kind = number->lowest < 0 ? Kind::signed_integer : Kind::unsigned_integer;
    data.words[0] = static_cast<std::uint64_t>(number->read_integer(bytes));
  } else if (type.size() <= Data::inline_bytes) {
    std::memcpy(data.words, bytes, type.size());
  } else {
    data.words[0] = reinterpret_cast<std::uintptr_t>(bytes);
  }
  return Argument(data);
}

}  // namespace kbuild
