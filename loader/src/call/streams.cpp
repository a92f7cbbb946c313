#include "call/streams.hpp"

#include "cuda/capture.hpp"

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

int driver_version() { return driver().version; }
int l2_bytes(Device device) { return l2_bytes_of(device.ordinal()); }

}  // namespace kbuild::detail
