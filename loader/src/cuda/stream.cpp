#include "kbuild/stream.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <utility>

#include "cuda/capture.hpp"

namespace kbuild {

using namespace detail;

namespace {

bool finished(cu::Status status, std::string_view action) {
  if (status != cu::Status::not_ready) check(status, action);
  return status == cu::Status::success;
}

bool is_per_thread(CUstream_st* handle) {
  return reinterpret_cast<std::uintptr_t>(handle) == cu::stream_per_thread;
}

const Context& context_of(const EventView& event) {
  return require(Access::context(event), "the event");
}

struct EventState {
  EventState(const Context& owner, unsigned flags) : context(owner) {
    check(ContextScope(context)->cuEventCreate(&handle, flags), "create an event");
  }
  EventState(const EventState&) = delete;
  EventState& operator=(const EventState&) = delete;
  ~EventState() {
    release_in(context, [&](const ContextScope& cuda) { cuda->cuEventDestroy(handle); });
  }

  const Context& context;
  CUevent_st* handle = nullptr;
};

}  // namespace

StreamState::StreamState(const Context& owner, int priority) : context(owner) {
  check(
      ContextScope(context)->cuStreamCreateWithPriority(&handle, cu::stream_non_blocking, priority),
      "create a stream");
}

StreamState::~StreamState() {
  release_in(context, [&](const ContextScope& cuda) { cuda->cuStreamDestroy(handle); });
}

std::uint64_t detail::thread_of(CUstream_st* handle) {
  if (!is_per_thread(handle)) return 0;
  // Not pthread_self, whose value the very next thread may get.
  thread_local const auto thread = static_cast<std::uint64_t>(syscall(SYS_gettid));
  return thread;
}

HeldStream::HeldStream(StreamView stream)
    : view_(stream), thread_(thread_of(stream.native_handle())) {
  if (StreamState* state = Access::stream_state(stream)) keep_ = state->shared_from_this();
}

StreamView HeldStream::here() const {
  return Access::stream(Access::context(view_), handle_here(view_.native_handle(), thread_),
                        Access::stream_state(view_));
}

bool HeldStream::covers_default(const StreamView& stream) const {
  if (!is_default_stream(view_.native_handle()) || context_of(stream).id != context_of(view_).id) {
    return false;
  }
  return !is_per_thread(stream.native_handle()) || thread_of(stream.native_handle()) == thread_;
}

std::string HeldStream::label() const {
  const bool is_elsewhere = here().native_handle() != view_.native_handle();
  return is_elsewhere ? "another thread's default stream" : stream_label(view_.native_handle());
}

void detail::order_after(StreamView later, StreamView earlier) {
  // A graph cannot wait for work from outside it, so that work has to end first.
  if (is_recording(later) && !is_recording(earlier)) return earlier.synchronize();
  const Event reached(earlier.device(), Event::Timing::off);
  reached.record(earlier);
  later.wait(reached);
}

std::string detail::stream_label(CUstream_st* handle) {
  if (is_per_thread(handle)) return "this thread's default stream";
  if (is_default_stream(handle)) return "the null stream";
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "stream %p", static_cast<void*>(handle));
  return text.data();
}

bool operator==(const StreamView& a, const StreamView& b) noexcept {
  if (!is_default_stream(a.handle_) || !is_default_stream(b.handle_)) return a.handle_ == b.handle_;
  const auto id = [](const Context* context) { return context != nullptr ? context->id : 0; };
  return id(a.context_) == id(b.context_) && is_per_thread(a.handle_) == is_per_thread(b.handle_);
}

StreamView::StreamView(CUstream_st* stream) : handle_(stream) {
  if (is_default_stream(stream)) {
    context_ = Access::context(Device::current());
    return;
  }
  CUctx_st* context = nullptr;
  check(driver().cuStreamGetCtx(stream, &context), "find the stream's context");
  context_ = &detail::context_of(context);
}

StreamView StreamView::null_stream(Device device) {
  return Access::stream(Access::context(device), nullptr, nullptr);
}

Device StreamView::device() const { return Access::device(detail::context_of(*this)); }

int StreamView::priority() const {
  int priority = 0;
  check(ContextScope(detail::context_of(*this))->cuStreamGetPriority(handle_, &priority),
        "query the stream");
  return priority;
}

void StreamView::synchronize() const {
  refuse_if_recording(*this, "synchronize the stream", "wait for it outside the capture");
  check(ContextScope(detail::context_of(*this))->cuStreamSynchronize(handle_),
        "synchronize the stream");
}

bool StreamView::query() const {
  refuse_if_recording(*this, "query the stream", "query it outside the capture");
  return finished(ContextScope(detail::context_of(*this))->cuStreamQuery(handle_),
                  "query the stream");
}

void StreamView::wait(EventView event) const {
  context_of(event).require_alive();
  require_usable(*this, "wait for the event");
  check(
      ContextScope(detail::context_of(*this))->cuStreamWaitEvent(handle_, event.native_handle(), 0),
      "wait for the event");
}

Stream::Stream(Device device, int priority) {
  const auto state = std::make_shared<StreamState>(*Access::context(device), priority);
  static_cast<StreamView&>(*this) = Access::stream(&state->context, state->handle, state.get());
  Access::keep(owner_) = state;
}

Stream::Stream(Stream&& other) noexcept { *this = std::move(other); }

Stream& Stream::operator=(Stream&& other) noexcept {
  static_cast<StreamView&>(*this) = std::exchange<StreamView>(other, StreamView());
  owner_ = std::move(other.owner_);
  return *this;
}

EventView::EventView(Device device, CUevent_st* event)
    : context_(Access::context(device)), handle_(event) {}

void EventView::record(StreamView stream) const {
  const Context& context = context_of(*this);
  if (!context.shares_memory_with(detail::context_of(stream))) {
    throw Error("cannot record the event",
                {context_mismatch("the event", context, detail::context_of(stream))});
  }
  context.require_alive();
  const ContextScope cuda(detail::context_of(stream));
  require_usable(stream, "record the event");
  check(cuda->cuEventRecord(handle_, stream.native_handle()), "record the event");
}

void EventView::synchronize() const {
  check(ContextScope(context_of(*this))->cuEventSynchronize(handle_), "wait for the event");
}

bool EventView::query() const {
  return finished(ContextScope(context_of(*this))->cuEventQuery(handle_), "query the event");
}

float EventView::milliseconds_since(EventView start) const {
  start.synchronize();
  synchronize();
  float milliseconds = 0;
  check(ContextScope(*context_)->cuEventElapsedTime(&milliseconds, start.handle_, handle_),
        "time the events, which must both have timing and have been recorded");
  return milliseconds;
}

Event::Event(Device device, Timing timing) {
  const auto state = std::make_shared<EventState>(
      *Access::context(device), timing == Timing::off ? cu::event_disable_timing : 0);
  static_cast<EventView&>(*this) = EventView(device, state->handle);
  Access::keep(owner_) = state;
}

Event::Event(Event&& other) noexcept { *this = std::move(other); }

Event& Event::operator=(Event&& other) noexcept {
  static_cast<EventView&>(*this) = std::exchange<EventView>(other, EventView());
  owner_ = std::move(other.owner_);
  return *this;
}

}  // namespace kbuild
