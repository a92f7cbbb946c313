#include "runtime/pointer.hpp"

#include <array>

#include "artifacts/text.hpp"
#include "runtime/capture.hpp"
#include "runtime/own_memory.hpp"

namespace kbuild::detail {

Pointee Pointee::at(cu::Address address, const StreamView& stream) {
  const Context& context = context_of(stream);
  if (const std::uint64_t room = OwnMemory::room_at(context, address)) return {.room = room};
  using enum cu::PointerAttribute;
  unsigned type = 0, managed = 0;
  int ordinal = 0;
  cu::Address start = 0;
  std::size_t size = 0;
  std::array wanted{memory_type, is_managed, device_ordinal, range_start, range_size};
  std::array<void*, wanted.size()> answers{&type, &managed, &ordinal, &start, &size};
  // This one call needs no current context.
  check(context.api.cuPointerGetAttributes(wanted.size(), wanted.data(), answers.data(), address),
        "look up a pointer");
  Pointee pointee;
  if (type == 0) [[unlikely]] {
    const auto recorded = Recording(stream, "look up a pointer").room_at(address);
    pointee.is_host_memory = !recorded;
    pointee.room = recorded.value_or(0);
  } else if (size != 0) {
    pointee.room = start + size - address;
  }
  if (type == cu::memory_type_device && managed == 0 && ordinal != context.ordinal) {
    pointee.other_device = ordinal;
  }
  return pointee;
}

std::optional<Fault> why_unreachable(const Pointee& pointee, const StreamView& stream) {
  if (pointee.is_host_memory) {
    return Fault{ErrorCode::host_pointer, -1,
                 "the pointer is to ordinary host memory, or to memory that was freed; copy the "
                 "data to the device, as kbuild::Buffer does"};
  }
  if (!pointee.other_device) return std::nullopt;
  return Fault{ErrorCode::wrong_device, -1,
               artifacts::cat("the memory is on device ", *pointee.other_device,
                              ", but the stream is on ", context_of(stream).label())};
}

}  // namespace kbuild::detail
