#include "cuda/capture.hpp"

#include <dlfcn.h>

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "artifacts/text.hpp"

namespace kbuild::detail {
namespace {

using artifacts::cat;

struct Keeper {
  Retained retained;
  std::optional<StreamView> origin;  // only for our own captures
  bool is_tied = false;              // only for other people's
  std::atomic<bool> graph_ended{false};
};

struct Keepers {
  std::mutex mutex;
  std::map<std::uint64_t, Keeper> by_capture;
  std::atomic<bool> some_ended{false};
};

Keepers& keepers() {
  static Keepers& instance = *new Keepers;
  return instance;
}

// Takes no lock: its holder could be in a driver call that waits for this thread.
void note_graph_ended(void* keeper) {
  static_cast<Keeper*>(keeper)->graph_ended = true;
  keepers().some_ended = true;
}

// A graph can outlive the plugin that holds this copy of the loader, and will call into it.
void stay_loaded() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&note_graph_ended), &library) != 0) {
    dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  }
}

// The graph's copies and executables share a user object, which ends with the last of them.
void tie_to_graph(const ContextScope& cuda, Keeper& keeper, CUgraph_st* graph) {
  static std::once_flag once;
  std::call_once(once, stay_loaded);
  CUuserObject_st* object = nullptr;
  constexpr std::string_view action = "let the graph keep what it uses";
  check(cuda->cuUserObjectCreate(&object, &keeper, note_graph_ended, 1,
                                 cu::destructor_is_asynchronous),
        action);
  // If this fails the object never ends, which is better than its ending before the graph.
  check(cuda->cuGraphRetainUserObject(graph, object, 1, cu::graph_takes_reference), action);
}

cu::Status ask_if_capturing(StreamView stream, cu::CaptureStatus& answer) {
  return ContextScope(context_of(stream))->cuStreamIsCapturing(stream.native_handle(), &answer);
}

}  // namespace

bool is_recording(StreamView stream) {
  cu::CaptureStatus answer{};
  const cu::Status status = ask_if_capturing(stream, answer);
  if (status == cu::Status::capture_implicit) return true;
  check(status, "query the stream");
  return answer != cu::CaptureStatus::none;
}

void refuse_if_recording(StreamView stream, std::string_view action, std::string_view remedy) {
  cu::CaptureStatus answer{};
  check(ask_if_capturing(stream, answer), action);
  if (answer == cu::CaptureStatus::none) return;
  throw Error(ErrorCode::capture,
              cat("cannot ", action,
                  " while the stream is being captured, as nothing runs then\n  ", remedy));
}

void require_usable(StreamView stream, std::string_view action) {
  cu::CaptureStatus answer{};
  if (is_default_stream(stream.native_handle())) check(ask_if_capturing(stream, answer), action);
}

Recording::Recording(StreamView stream, std::string_view action)
    : cuda_(context_of(stream)), stream_(stream) {
  check(cuda_->cuStreamGetCaptureInfo(stream.native_handle(), &status_, &id_, &graph_, nullptr,
                                      nullptr),
        action);
}

template <class Add>
void Recording::add_to_graph(Add add) const {
  if (status_ != cu::CaptureStatus::active) return;
  const std::lock_guard lock(keepers().mutex);
  Keeper& keeper = keepers().by_capture[id_];
  if (!keeper.origin && !keeper.is_tied) {
    tie_to_graph(cuda_, keeper, graph_);
    keeper.is_tied = true;
  }
  add(keeper);
}

void Recording::keep(Keep object) const {
  if (object) add_to_graph([&](Keeper& keeper) { keeper.retained.objects.insert(object); });
}

void Recording::use(const Allocation* buffer) const {
  if (buffer == nullptr) return;
  add_to_graph([&](Keeper& keeper) {
    if (keeper.origin == stream_ && buffer->usable_on(stream_)) {
      keeper.retained.buffers.insert(buffer->shared_from_this());
    } else {
      keeper.retained.objects.insert(buffer->shared_from_this());
    }
  });
}

std::optional<std::size_t> Recording::room_at(cu::Address address) const {
  if (status_ == cu::CaptureStatus::none) return std::nullopt;
  constexpr std::string_view action = "look up a pointer in the graph";
  if (status_ == cu::CaptureStatus::invalidated) fail(cu::Status::capture_invalidated, action);
  std::size_t count = 0;
  check(cuda_->cuGraphGetNodes(graph_, nullptr, &count), action);
  if (count == 0) return std::nullopt;
  std::vector<CUgraphNode_st*> nodes(count);
  check(cuda_->cuGraphGetNodes(graph_, nodes.data(), &count), action);
  // A block that was freed may have lain where a later one does.
  for (; count > 0; --count) {
    unsigned type = 0;
    check(cuda_->cuGraphNodeGetType(nodes[count - 1], &type), action);
    if (type != cu::node_type_allocation) continue;
    cu::AllocationNode block{};
    check(cuda_->cuGraphMemAllocNodeGetParams(nodes[count - 1], &block), action);
    if (address - block.address < block.bytes) return block.address + block.bytes - address;
  }
  return std::nullopt;
}

void release_ended_graphs() {
  if (!keepers().some_ended || !keepers().some_ended.exchange(false)) return;
  std::vector<Retained> released;  // after the lock is
  const std::lock_guard lock(keepers().mutex);
  auto& by_capture = keepers().by_capture;
  for (auto it = by_capture.begin(); it != by_capture.end();) {
    if (it->second.graph_ended) {
      released.push_back(std::move(it->second.retained));
      it = by_capture.erase(it);
    } else {
      ++it;
    }
  }
}

Capture::Capture(StreamView stream) : stream_(stream) {
  const ContextScope cuda(context_of(stream));
  if (stream == StreamView::null_stream(stream.device()) || is_recording(stream)) {
    throw Error(ErrorCode::capture,
                "cannot capture the null stream, or one that is being captured already\n"
                "  capture a kbuild::Stream, once at a time");
  }
  // Relaxed, so that loading and allocating work inside it, and other threads are not disturbed.
  check(cuda->cuStreamBeginCapture(stream.native_handle(), cu::capture_mode_relaxed),
        "begin a capture");
  try {
    id_ = Recording(stream, "begin a capture").id_;
    const std::lock_guard lock(keepers().mutex);
    keepers().by_capture[id_].origin = stream;
  } catch (...) {
    close();
    throw;
  }
}

Capture::~Capture() {
  if (!ended_) close();
  take_retained();
}

void Capture::close() noexcept {
  release_in(context_of(stream_), [&](const ContextScope& cuda) {
    CUgraph_st* graph = nullptr;
    cuda->cuStreamEndCapture(stream_.native_handle(), &graph);
    if (graph != nullptr) cuda->cuGraphDestroy(graph);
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
  const std::lock_guard lock(keepers().mutex);
  const auto entry = keepers().by_capture.extract(id_);
  return entry ? std::move(entry.mapped().retained) : Retained{};
}

}  // namespace kbuild::detail
