#include "runtime/capture.hpp"

#include <map>
#include <mutex>
#include <optional>

namespace kbuild::detail {
namespace {

struct OpenCaptures {
  std::mutex mutex;
  std::map<std::uint64_t, Capture*> by_id;
};

OpenCaptures& open_captures() {
  static OpenCaptures& captures = *new OpenCaptures;
  return captures;
}

std::optional<std::uint64_t> capture_id(StreamView stream) {
  unsigned status = 0;
  std::uint64_t id = 0;
  check(context_of(stream).api.cuStreamGetCaptureInfo(stream.native_handle(), &status, &id, nullptr,
                                                      nullptr, nullptr),
        "query the stream");
  return status != 0 ? std::optional(id) : std::nullopt;
}

}  // namespace

std::atomic<int> Capture::open_{0};

Capture::Capture(StreamView stream) : stream_(stream) {
  const ContextScope cuda(context_of(stream));
  if (stream.native_handle() == nullptr || is_recording(stream)) {
    throw Error(ErrorCode::capture,
                "cannot capture the null stream, or one that is being captured already\n"
                "  capture a kbuild::Stream, once at a time");
  }
  // Relaxed, so that loading and allocating work inside it, and other threads are not disturbed.
  check(cuda->cuStreamBeginCapture(stream.native_handle(), cu::capture_mode_relaxed),
        "begin a capture");
  try {
    id_ = capture_id(stream).value_or(0);
    const std::lock_guard lock(open_captures().mutex);
    open_captures().by_id[id_] = this;
    ++open_;
  } catch (...) {
    close();
    throw;
  }
}

Capture::~Capture() {
  if (!ended_) close();
  const std::lock_guard lock(open_captures().mutex);
  open_captures().by_id.erase(id_);
  --open_;
}

void Capture::close() noexcept {
  release_in(context_of(stream_), [&](const Driver& api) {
    CUgraph_st* graph = nullptr;
    api.cuStreamEndCapture(stream_.native_handle(), &graph);
    if (graph != nullptr) api.cuGraphDestroy(graph);
  });
}

CUgraph_st* Capture::end() {
  const ContextScope cuda(context_of(stream_));
  CUgraph_st* graph = nullptr;
  check(cuda->cuStreamEndCapture(stream_.native_handle(), &graph), "end the capture");
  ended_ = true;
  return graph;
}

Retained Capture::take_retained() {
  const std::lock_guard lock(open_captures().mutex);
  return std::move(retained_);
}

bool Capture::is_recording(StreamView stream) { return capture_id(stream).has_value(); }

void Capture::retain(StreamView stream, Keep object, const Allocation* buffer) {
  if (!any()) return;
  const ContextScope cuda(context_of(stream));
  const auto id = capture_id(stream);
  if (!id) return;
  const std::lock_guard lock(open_captures().mutex);
  const auto found = open_captures().by_id.find(*id);
  if (found == open_captures().by_id.end()) return;
  Capture& capture = *found->second;
  if (object) capture.retained_.objects.insert(std::move(object));
  if (buffer == nullptr) return;
  if (stream == capture.stream_ && buffer->usable_on(stream.native_handle())) {
    capture.retained_.buffers.insert(buffer->shared_from_this());
  } else {
    capture.retained_.objects.insert(buffer->shared_from_this());
  }
}

void Capture::postpone_free(const Allocation* buffer) noexcept {
  if (buffer == nullptr || !any()) return;
  release_in(context_of(buffer->stream()), [&](const Driver&) {
    buffer->for_each_stream(
        [&](StreamView stream) { retain(stream, buffer->shared_from_this(), nullptr); });
  });
}

}  // namespace kbuild::detail
