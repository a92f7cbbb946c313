#pragma once

#include <memory>

#include "runtime/context.hpp"

namespace kbuild::detail {

struct StreamState : std::enable_shared_from_this<StreamState> {
  StreamState(const Context& owner, int priority);
  StreamState(const StreamState&) = delete;
  StreamState& operator=(const StreamState&) = delete;
  ~StreamState();

  const Context& context;
  CUstream_st* handle = nullptr;
};

/// A view that keeps the stream alive, if it is one of ours.
struct HeldStream {
  explicit HeldStream(StreamView stream);

  StreamView view;
  Keep keep;
};

inline const Context& context_of(const StreamView& stream) {
  return require(Access::context(stream), "the stream");
}

/// Later work on `later` waits for what `earlier` has queued.
void order_after(StreamView later, StreamView earlier);

/// "stream 0x5581a0".
std::string stream_label(CUstream_st* handle);

}  // namespace kbuild::detail
