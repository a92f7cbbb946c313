#include "cuda/pointer.hpp"

#include <array>

#include "artifacts/text.hpp"
#include "cuda/capture.hpp"
#include "cuda/own_memory.hpp"

namespace kbuild::detail {

namespace {

/// What the driver answers. It leaves zeros for an address that it does not know.
struct Attributes {
  Attributes(const Context& context, cu::Address address) {
    using Id = cu::PointerAttribute;
    std::array wanted{Id::memory_type, Id::is_managed,    Id::device_ordinal, Id::range_start,
                      Id::range_size,  Id::mapping_start, Id::mapping_size,   Id::is_mapped};
    std::array<void*, wanted.size()> answers{&type, &managed,       &ordinal,      &start,
                                             &size, &mapping_start, &mapping_size, &is_mapped};
    // This one call needs no current context.
    check(context.api.cuPointerGetAttributes(wanted.size(), wanted.data(), answers.data(), address),
          "look up a pointer");
  }

  unsigned type = 0, managed = 0, is_mapped = 0;
  int ordinal = 0;
  cu::Address start = 0, mapping_start = 0;
  std::size_t size = 0, mapping_size = 0;
};

}  // namespace

Pointee Pointee::at(cu::Address address, std::uint64_t count, std::size_t size,
                    const StreamView& stream) {
  const Context& context = context_of(stream);
  if (const std::uint64_t room = OwnMemory::room_at(context, address)) return {.room = room};
  Attributes known(context, address);
  Pointee pointee;
  if (known.type == 0) [[unlikely]] {
    const auto recorded = Recording(stream, "look up a pointer").room_at(address);
    pointee.is_host_memory = !recorded;
    pointee.room = recorded.value_or(0);
  } else if (known.size != 0) {
    pointee.room = known.start + known.size - address;
  }
  if (known.type != cu::memory_type_device || known.managed != 0) return pointee;
  if (known.ordinal != context.ordinal) pointee.other_device = known.ordinal;
  // The range of reserved addresses may have memory only in parts, each mapped on its own.
  if (known.mapping_size == 0 && known.is_mapped == 0) pointee.room = 0;
  while (known.mapping_size != 0) {
    const std::uint64_t mapped = known.mapping_start + known.mapping_size - address;
    if (mapped >= pointee.room || mapped / size >= count) break;
    known = Attributes(context, address + mapped);
    if (known.mapping_size == 0) pointee.room = mapped;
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
