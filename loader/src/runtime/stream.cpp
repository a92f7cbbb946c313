#include "kbuild/stream.hpp"

#include <array>
#include <cstdio>
#include <utility>

#include "runtime/stream_state.hpp"

namespace kbuild {

using namespace detail;

namespace {

bool finished(cu::Status status, std::string_view action) {
  if (status != cu::Status::not_ready) check(status, action);
  return status == cu::Status::success;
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
    release_in(context, [&](const Driver& api) { api.cuEventDestroy(handle); });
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
  release_in(context, [&](const Driver& api) { api.cuStreamDestroy(handle); });
}

HeldStream::HeldStream(StreamView stream) : view(stream) {
  if (StreamState* state = Access::stream_state(stream)) keep = state->shared_from_this();
}

void detail::order_after(StreamView later, StreamView earlier) {
  const Event reached(earlier.device(), Event::Timing::off);
  reached.record(earlier);
  later.wait(reached);
}

std::string detail::stream_label(CUstream_st* handle) {
  if (handle == nullptr) return "the null stream";
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "stream %p", static_cast<void*>(handle));
  return text.data();
}

StreamView::StreamView(CUstream_st* stream) : handle_(stream) {
  if (reinterpret_cast<std::uintptr_t>(stream) <= cu::stream_per_thread) {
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
  check(ContextScope(detail::context_of(*this))->cuStreamSynchronize(handle_),
        "synchronize the stream");
}

bool StreamView::query() const {
  return finished(ContextScope(detail::context_of(*this))->cuStreamQuery(handle_),
                  "query the stream");
}

void StreamView::wait(EventView event) const {
  context_of(event).require_alive();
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
  if (&context != &detail::context_of(stream)) {
    throw Error("cannot record the event",
                {context_mismatch("the event", context, detail::context_of(stream))});
  }
  check(ContextScope(context)->cuEventRecord(handle_, stream.native_handle()), "record the event");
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
