#include "streams.hpp"

#include "runtime/capture.hpp"

namespace kbuild::python {
namespace {

/// Nothing where it is the kernel's own, or lies outside the graph that the kernel goes into.
std::optional<StreamView> to_order_with(const StreamView& own, void* handle) {
  auto* const stream = static_cast<CUstream_st*>(handle);
  const StreamView other = detail::is_default_stream(stream)
                               ? detail::Access::stream(&detail::context_of(own), stream, nullptr)
                               : StreamView(stream);
  if (other == own || (detail::is_recording(own) && !detail::is_recording(other)))
    return std::nullopt;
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
    if (other && (!one.is_torch || !torch_knows || detail::is_recording(*other)))
      detail::order_after(*other, own);
  }
  if (has_unknown_ && !detail::is_recording(own)) own.synchronize();
}

}  // namespace kbuild::python
