#pragma once

#include <memory>

#include "cuda/context.hpp"

namespace kbuild::detail {

struct StreamState : std::enable_shared_from_this<StreamState> {
  StreamState(const Context& owner, int priority);
  StreamState(const StreamState&) = delete;
  StreamState& operator=(const StreamState&) = delete;
  ~StreamState();

  const Context& context;
  CUstream_st* handle = nullptr;
};

inline const Context& context_of(const StreamView& stream) {
  return require(Access::context(stream), "the stream");
}

/// The null stream, by either of its handles, or cudaStreamPerThread. Such a handle means another
/// stream in each context.
inline bool is_default_stream(CUstream_st* handle) {
  return reinterpret_cast<std::uintptr_t>(handle) <= cu::stream_per_thread;
}

/// Which thread's stream `handle` means here: 0 unless it is cudaStreamPerThread.
std::uint64_t thread_of(CUstream_st* handle);

/// The handle by which this thread reaches a stream that `thread` named. Another thread's own
/// stream has none, so the null stream stands in: it waits for all of them, and they for it.
inline CUstream_st* handle_here(CUstream_st* handle, std::uint64_t thread) {
  return thread == 0 || thread == thread_of(handle) ? handle : nullptr;
}

/// A stream remembered for later, and maybe for other threads. It keeps one of ours alive.
class HeldStream {
 public:
  explicit HeldStream(StreamView stream);

  StreamView here() const;
  /// Whether work on `stream` is in order with the work on this one.
  bool covers(const StreamView& stream) const {
    if (is_default_stream(stream.native_handle())) return covers_default(stream);
    return stream.native_handle() == view_.native_handle();
  }
  /// Whether other code may destroy it.
  bool is_borrowed() const { return !keep_ && !is_default_stream(view_.native_handle()); }
  std::string label() const;

 private:
  bool covers_default(const StreamView& stream) const;

  StreamView view_;
  std::uint64_t thread_;
  Keep keep_;
};

/// Later work on `later` waits for what `earlier` has queued.
void order_after(StreamView later, StreamView earlier);

/// "stream 0x5581a0".
std::string stream_label(CUstream_st* handle);

}  // namespace kbuild::detail
