#include "kbuild/graph.hpp"

#include "cuda/capture.hpp"

namespace kbuild {

using namespace detail;

struct Graph::State {
  explicit State(const Context& owner) : context(owner) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (executable == nullptr) return;
    release_in(context, [&](const ContextScope& cuda) {
      // A replay may be running on a stream that the retained objects know nothing of.
      cuda->cuEventSynchronize(replayed->native_handle());
      cuda->cuGraphExecDestroy(executable);
    });
  }

  const Context& context;
  CUgraphExec_st* executable = nullptr;
  std::optional<Event> replayed;
  Retained retained;
};

Graph Graph::record_on(StreamView stream, void (*call)(void*), void* target) {
  const auto state = std::make_shared<State>(context_of(stream));
  state->replayed.emplace(stream.device(), Event::Timing::off);
  Capture capture(stream);
  call(target);
  const ContextScope cuda(state->context);
  CUgraph_st* recorded = capture.end();
  const cu::Status status = cuda->cuGraphInstantiateWithFlags(&state->executable, recorded, 0);
  cuda->cuGraphDestroy(recorded);
  check(status, "instantiate the graph");
  state->retained = capture.take_retained();
  Graph graph;
  graph.state_ = Access::share<const State>(state);
  return graph;
}

void Graph::launch(StreamView stream) const {
  const State& state = require(state_.get(), "the graph");
  const ContextScope cuda(context_of(stream));
  if (state.context.id != context_of(stream).id) {
    throw Error("cannot launch the graph",
                {context_mismatch("the graph", state.context, context_of(stream))});
  }
  for (const auto& buffer : state.retained.buffers) {
    if (!buffer->usable_on(stream)) {
      throw Error("cannot launch the graph", {why_not_use(stream, nullptr, buffer.get())});
    }
  }
  refuse_if_recording(stream, "launch the graph", "queue the work itself in the capture");
  check(cuda->cuGraphLaunch(state.executable, stream.native_handle()), "launch the graph");
  check(cuda->cuEventRecord(state.replayed->native_handle(), stream.native_handle()),
        "launch the graph");
  if (state.context.api.sync_launches) stream.synchronize();
}

CUgraphExec_st* Graph::native_handle() const noexcept {
  return state_.get() != nullptr ? state_.get()->executable : nullptr;
}

}  // namespace kbuild
