#pragma once

#include "kbuild/device.hpp"

namespace kbuild {

class EventView;

/// A stream that someone else owns, and that must outlive the view and the buffers made on it.
class KBUILD_API StreamView {
 public:
  /// A `cudaStream_t` or `CUstream`. The null stream is that of the current context, and
  /// `cudaStreamPerThread` that of whichever thread uses the view.
  StreamView(CUstream_st* stream);
  /// The device's null stream.
  static StreamView null_stream(Device device);

  Device device() const;
  int priority() const;
  void synchronize() const;
  /// Whether all the work so far has finished.
  bool query() const;
  /// Later work on this stream waits for the event; the host does not.
  void wait(EventView event) const;
  CUstream_st* native_handle() const noexcept { return handle_; }

  /// The null stream and `cudaStreamLegacy` are equal.
  friend KBUILD_API bool operator==(const StreamView& a, const StreamView& b) noexcept;

 private:
  friend detail::Access;
  friend class Stream;
  StreamView() = default;

  const detail::Context* context_ = nullptr;
  CUstream_st* handle_ = nullptr;
  detail::StreamState* state_ = nullptr;  // null for someone else's stream
};

/// A stream that does not synchronize with the null stream. Its buffers keep it alive.
class KBUILD_API Stream : public StreamView {
 public:
  /// A lower number is a higher priority; it is clamped to the device's range.
  explicit Stream(Device device, int priority = 0);
  Stream(Stream&& other) noexcept;
  Stream& operator=(Stream&& other) noexcept;
  ~Stream() = default;

 private:
  detail::Owner owner_;
};

/// An event that someone else owns.
class KBUILD_API EventView {
 public:
  /// A `cudaEvent_t` or `CUevent`.
  EventView(Device device, CUevent_st* event);

  void record(StreamView stream) const;
  void synchronize() const;
  bool query() const;
  /// Waits for this event, and gives the device's time from `start` to it.
  float milliseconds_since(EventView start) const;
  CUevent_st* native_handle() const noexcept { return handle_; }

 private:
  friend detail::Access;
  friend class Event;
  EventView() = default;

  const detail::Context* context_ = nullptr;
  CUevent_st* handle_ = nullptr;
};

class KBUILD_API Event : public EventView {
 public:
  /// An event that only orders work is cheaper without timing.
  enum class Timing { on, off };

  explicit Event(Device device, Timing timing = Timing::on);
  Event(Event&& other) noexcept;
  Event& operator=(Event&& other) noexcept;
  ~Event() = default;

 private:
  detail::Owner owner_;
};

}  // namespace kbuild
