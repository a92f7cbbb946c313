#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <set>

#include "runtime/allocation.hpp"

namespace kbuild::detail {

/// What a graph must keep alive.
struct Retained {
  std::set<Keep> objects;
  /// Buffers used on the captured stream itself, which a replay's stream must be allowed to use.
  std::set<std::shared_ptr<const Allocation>> buffers;
};

/// A `Graph::capture` in progress. Work finds its capture by the driver's id for it, which also
/// covers other threads and the streams that join through events.
class Capture {
 public:
  explicit Capture(StreamView stream);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  /// Abandons the capture, unless it was ended.
  ~Capture();

  CUgraph_st* end();
  Retained take_retained();

  /// One load, so that launches pay nothing while no capture is open.
  static bool any() noexcept { return open_.load(std::memory_order_relaxed) != 0; }
  /// Also true of other people's captures. The stream's context is current.
  static bool is_recording(StreamView stream);
  /// If `stream` is in one of our captures, its graph keeps these, which may be null.
  static void retain(StreamView stream, Keep object, const Allocation* buffer);
  /// A free queued in a capture would become part of the graph, so the graph takes the buffer.
  static void postpone_free(const Allocation* buffer) noexcept;

 private:
  void close() noexcept;

  static std::atomic<int> open_;
  StreamView stream_;
  std::uint64_t id_ = 0;
  bool ended_ = false;
  Retained retained_;
};

}  // namespace kbuild::detail
