#pragma once

// Work on a stream that is being captured is recorded in a graph, to run later and many times. So
// the graph has to keep what the work uses, whether Graph::capture began it or other code did.

#include <cstdint>
#include <memory>
#include <optional>
#include <set>

#include "cuda/allocation.hpp"

namespace kbuild::detail {

/// What a graph keeps alive.
struct Retained {
  std::set<Keep> objects;
  /// Buffers used on the captured stream itself, which a replay's stream must be allowed to use.
  std::set<std::shared_ptr<const Allocation>> buffers;
};

/// Also true of the null stream while it would wait for a stream that is being captured.
bool is_recording(StreamView stream);

/// For what the driver would answer by ruining the capture. `action` completes "cannot ...".
void refuse_if_recording(StreamView stream, std::string_view action, std::string_view remedy);
/// Refuses the null stream while it would wait for a stream that is being captured.
void require_usable(StreamView stream, std::string_view action);

/// The capture that a stream is in, if any. It is found by the driver's id for it, which also
/// covers other threads and the streams that join through events.
class Recording {
 public:
  /// Refuses as `require_usable` does. The stream's context stays current while this lives.
  Recording(StreamView stream, std::string_view action);

  explicit operator bool() const { return status_ != cu::CaptureStatus::none; }
  /// Outside a capture these two do nothing, and neither does a null argument.
  void keep(Keep object) const;
  void use(const Allocation* buffer) const;
  /// Memory that cudaMallocAsync gave in a capture does not exist until the graph runs, and only
  /// the graph knows of it. Gives the bytes from `address` to the end of such a block.
  std::optional<std::size_t> room_at(cu::Address address) const;

 private:
  friend class Capture;
  template <class Add>
  void add_to_graph(Add add) const;

  ContextScope cuda_;
  StreamView stream_;
  cu::CaptureStatus status_ = cu::CaptureStatus::none;
  std::uint64_t id_ = 0;
  CUgraph_st* graph_ = nullptr;
};

/// The driver reports the end of other people's graphs on a thread that may not call it. This
/// releases what they kept, and so must not be called with a lock held.
void release_ended_graphs();

/// A `Graph::capture` in progress.
class Capture {
 public:
  explicit Capture(StreamView stream);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  /// Abandons the capture, unless it was ended.
  ~Capture();

  CUgraph_st* end();
  Retained take_retained();

 private:
  void close() noexcept;

  StreamView stream_;
  std::uint64_t id_ = 0;
  bool ended_ = false;
};

}  // namespace kbuild::detail
