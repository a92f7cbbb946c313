#pragma once

#include "kbuild/stream.hpp"

namespace kbuild {

/// Work recorded once and replayed cheaply. It keeps alive the kernels, buffers and pinned memory
/// that kbuild used in it. Copies share it.
class KBUILD_API Graph {
 public:
  /// Records, without running, what `record()` queues on `stream`. If it throws, the capture ends
  /// and the stream stays usable.
  template <class Record>
  KBUILD_LOCAL static Graph capture(StreamView stream, Record&& record) {
    auto call = [&] { record(); };
    return record_on(
        stream, [](void* target) { (*static_cast<decltype(call)*>(target))(); }, &call);
  }

  /// On a stream that may use the graph's buffers.
  void launch(StreamView stream) const;
  /// A `CUgraphExec` or `cudaGraphExec_t`.
  CUgraphExec_st* native_handle() const noexcept;

 private:
  struct KBUILD_LOCAL State;
  Graph() = default;
  static Graph record_on(StreamView stream, void (*call)(void*), void* target);

  detail::Shared<const State> state_;
};

}  // namespace kbuild
