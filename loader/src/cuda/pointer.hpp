#pragma once

#include <cstdint>
#include <optional>

#include "cuda/own_memory.hpp"
#include "cuda/stream_state.hpp"

namespace kbuild::detail {

/// What the driver knows of an address that other code gave us.
struct Pointee {
  static constexpr std::uint64_t unknown_room = UINT64_MAX;

  /// `room` is only sure to be usable for the first `count` elements of `size` bytes.
  static Pointee at(cu::Address address, std::uint64_t count, std::size_t size,
                    const StreamView& stream);

  /// The room at an address of this context's device, if `at` has lately seen that very memory,
  /// and else 0. It takes no lock of ours.
  static std::uint64_t recent_room_at(const Context& context, cu::Address address) {
    const std::uint64_t own = OwnMemory::recent_room_at(context, address);
    return own != 0 ? own : recent_foreign_room_at(context, address);
  }
  static std::uint64_t recent_foreign_room_at(const Context& context, cu::Address address);

  bool is_host_memory = false;  ///< which no GPU can reach, unlike pinned or managed memory
  std::optional<int> other_device;
  std::uint64_t room =
      unknown_room;  ///< bytes from the address to the end of what is allocated and mapped
};

/// Why the stream cannot use it, if there is a reason.
std::optional<Fault> why_unreachable(const Pointee& pointee, const StreamView& stream);

}  // namespace kbuild::detail
