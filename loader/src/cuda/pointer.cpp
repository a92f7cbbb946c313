#include "cuda/pointer.hpp"

#include <algorithm>
#include <array>

#include "artifacts/expression.hpp"
#include "artifacts/text.hpp"
#include "cuda/capture.hpp"

namespace kbuild::detail {

namespace {

/// What the driver answers. It leaves zeros for an address that it does not know.
struct Attributes {
  Attributes(const Context& context, cu::Address address) {
    using Id = cu::PointerAttribute;
    std::array wanted{Id::memory_type,  Id::is_managed, Id::device_ordinal,
                      Id::range_start,  Id::range_size, Id::mapping_start,
                      Id::mapping_size, Id::is_mapped,  Id::buffer_id};
    std::array<void*, wanted.size()> answers{
        &type, &managed, &ordinal, &start, &size, &mapping_start, &mapping_size, &is_mapped, &id};
    // This one call needs no current context.
    check(context.api.cuPointerGetAttributes(wanted.size(), wanted.data(), answers.data(), address),
          "look up a pointer");
  }

  unsigned type = 0, managed = 0, is_mapped = 0;
  int ordinal = 0;
  cu::Address start = 0, mapping_start = 0;
  std::size_t size = 0, mapping_size = 0;
  std::uint64_t id = 0;
};

/// Device memory that a thread has seen. The driver never gives an id again, and each mapping of
/// reserved addresses has its own. So while an address has this id, all the rest still holds.
struct Seen {
  static Seen& place_for(std::uint64_t id) {
    thread_local constinit std::array<Seen, 128> all{};
    return all[id % all.size()];
  }

  std::uint64_t id;
  cu::Address begin, end;
  int ordinal;
};

}  // namespace

std::uint64_t Pointee::recent_foreign_room_at(const Context& context, cu::Address address) {
  cu::PointerAttribute wanted = cu::PointerAttribute::buffer_id;
  std::uint64_t id = 0;
  void* answer = &id;
  if (context.api.cuPointerGetAttributes(1, &wanted, &answer, address) != cu::Status::success)
    return 0;
  const Seen& seen = Seen::place_for(id);
  const bool holds = seen.id == id && seen.ordinal == context.ordinal && address >= seen.begin &&
                     address < seen.end;
  return holds ? seen.end - address : 0;
}

Pointee Pointee::at(cu::Address address, std::uint64_t count, std::size_t size,
                    const StreamView& stream) {
  const Context& context = context_of(stream);
  const std::uint64_t recent = recent_room_at(context, address);
  if (recent != 0 && recent >= artifacts::Integer{count} * size) return {.room = recent};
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
  if (known.id != 0) {
    Seen::place_for(known.id) = {
        known.id, std::max(known.start, known.mapping_start),
        std::min(known.start + known.size, known.mapping_start + known.mapping_size),
        known.ordinal};
  }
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
