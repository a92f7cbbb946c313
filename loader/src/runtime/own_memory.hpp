#pragma once

// Where kbuild's own buffers lie. Asking the driver about a pointer takes several times as long,
// and a struct often holds half a dozen.

#include <cstdint>
#include <optional>

#include "runtime/context.hpp"

namespace kbuild::detail {

void remember_own_memory(const Context& context, cu::Address address, std::size_t bytes);
void forget_own_memory(const Context& context, cu::Address address) noexcept;
/// The bytes from an address to the end of its buffer, if it is in one of this context's.
std::optional<std::uint64_t> room_in_own_memory(const Context& context, cu::Address address);

}  // namespace kbuild::detail
