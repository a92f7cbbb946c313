#include "call/streams.hpp"

#include "cuda/capture.hpp"
#include "cuda/pointer.hpp"

namespace kbuild::detail {
namespace {

/// Nothing where it is the kernel's own, or lies outside the graph that the kernel goes into.
std::optional<StreamView> to_order_with(const StreamView& own, void* handle) {
  auto* const stream = static_cast<CUstream_st*>(handle);
  const StreamView other = is_default_stream(stream)
                               ? Access::stream(&context_of(own), stream, nullptr)
                               : StreamView(stream);
  if (other == own || (is_recording(own) && !is_recording(other))) return std::nullopt;
  return other;
}

}  // namespace

void OtherStreams::order_before(const StreamView& own) const {
  for (const Other& one : streams_) {
    if (const auto other = to_order_with(own, one.handle)) detail::order_after(own, *other);
  }
}

void OtherStreams::order_after(const StreamView& own, bool torch_knows) const {
  for (const Other& one : streams_) {
    const auto other = to_order_with(own, one.handle);
    // A capture cannot end until every stream that it drew in has joined it again.
    if (other && (!one.is_torch || !torch_knows || is_recording(*other)))
      detail::order_after(*other, own);
  }
  if (has_unknown_ && !is_recording(own)) own.synchronize();
}

bool reaches_host_memory(const StreamView& stream, std::uintptr_t address, std::size_t bytes) {
  const Pointee pointee = Pointee::at(address, bytes, 1, stream);
  return !why_unreachable(pointee, stream) && pointee.room >= bytes;
}

Buffer<std::uint64_t> upload_table(const StreamView& stream, std::span<const std::uint64_t> table) {
  Buffer<std::uint64_t> buffer(table.size(), stream);
  if (is_recording(stream)) {
    Pinned<std::uint64_t> source(table.size(), stream.device());
    std::ranges::copy(table, source.begin());
    buffer.upload_async(source);
  } else if (!table.empty()) {
    // The driver has taken pageable memory's bytes when this returns, so nothing need wait.
    check(ContextScope(context_of(stream))
              ->cuMemcpyAsync(reinterpret_cast<cu::Address>(buffer.native_handle()),
                              reinterpret_cast<cu::Address>(table.data()), table.size_bytes(),
                              stream.native_handle()),
          "upload a table of pointers");
  }
  return buffer;
}

int driver_version() { return driver().version; }
int l2_bytes(Device device) { return l2_bytes_of(device.ordinal()); }

}  // namespace kbuild::detail
