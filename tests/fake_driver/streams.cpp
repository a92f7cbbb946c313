// Streams, events, captures and graphs.

#include <algorithm>
#include <utility>

#include "state.hpp"

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

struct CUuserObject_st {
  std::shared_ptr<void> reference;
};

namespace fake {
namespace {

thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

bool is_null(CUstream stream) { return stream == nullptr || stream == CU_STREAM_LEGACY; }

/// A capture that the null stream would have to wait for.
CUgraph capture_behind(CUstream stream) {
  for (CUstream other : state().capturing) {
    if (is_null(stream) && other->waits_for_null_stream) return other->capture;
  }
  return nullptr;
}

CUresult ruin(CUgraph capture, CUresult status = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) {
  capture->is_ruined = true;
  return status;
}

CUresult finish(CUstream stream) {
  if (CUgraph capture = capture_behind(stream)) {
    return ruin(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  }
  if (is_null(stream)) finish_all_work();
  if (stream == CU_STREAM_PER_THREAD) {
    for (const auto& work : std::exchange(state().pending[std::this_thread::get_id()], {})) work();
  }
  return CUDA_SUCCESS;
}

CUresult wait_for(CUstream stream) {
  if (CUgraph capture = capture_of(stream)) return ruin(capture);
  UNLESS_CAPTURING();
  const CUresult status = finish(stream);
  trim_pools();
  return status;
}

CUresult capture_status(CUstream stream, CUstreamCaptureStatus* status) {
  if (capture_behind(stream) != nullptr) return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  CUgraph capture = capture_of(stream);
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (capture != nullptr) {
    *status =
        capture->is_ruined ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  }
  return CUDA_SUCCESS;
}

}  // namespace

CUgraph capture_of(CUstream stream) {
  if (is_null(stream) || stream == CU_STREAM_PER_THREAD) return nullptr;
  if (!state().objects.contains(stream)) std::abort();
  return stream->capture;
}

CUresult enqueue(CUstream stream, const std::function<void()>& work) {
  if (CUgraph capture = capture_of(stream)) {
    capture->work.push_back(work);
  } else if (stream == CU_STREAM_PER_THREAD) {
    state().pending[std::this_thread::get_id()].push_back(work);
  } else if (const CUresult status = finish(stream)) {
    return status;
  } else {
    work();
  }
  return CUDA_SUCCESS;
}

void finish_all_work() {
  for (const auto& [thread, queue] : std::exchange(state().pending, {})) {
    for (const auto& work : queue) work();
  }
}

bool disturbs_a_capture() {
  bool disturbs = false;
  for (CUstream stream : state().capturing) {
    CUgraph capture = stream->capture;
    const bool is_forbidden = capture->thread == std::this_thread::get_id()
                                  ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
                                        thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED
                                  : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                        thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (is_forbidden) capture->is_ruined = disturbs = true;
  }
  return disturbs;
}

void spend(double microseconds) { state().microseconds += microseconds; }

bool has_default_capture_mode() { return thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL; }

}  // namespace fake

using namespace fake;

extern "C" {

// clang-format off
CUresult cuCtxSynchronize() {
  IN_CONTEXT({
    for (CUstream stream : state().capturing) ruin(stream->capture);
    finish_all_work();
    FAIL_IF(!state().capturing.empty(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  });
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int priority) {
  IN_CONTEXT({ *stream = make(CUstream_st{current(), priority, flags != CU_STREAM_NON_BLOCKING}, current()); });
}
CUresult cuStreamDestroy(CUstream stream) { CALL({ destroy(stream); }); }
CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) { CALL({ *context = stream->context; }); }
CUresult cuStreamGetPriority(CUstream stream, int* priority) { CALL({ *priority = stream->priority; }); }
CUresult cuStreamGetGreenCtx(CUstream stream, CUgreenCtx* green) {
  CALL({ *green = stream->context->green_multiprocessors != 0 ? reinterpret_cast<CUgreenCtx>(stream->context) : nullptr; });
}
CUresult cuStreamQuery(CUstream stream) { CALL({ return wait_for(stream); }); }
CUresult cuStreamSynchronize(CUstream stream) { CALL({ return wait_for(stream); }); }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  CALL({
    CUgraph capture = capture_of(stream);
    if (capture == nullptr || event->capture == capture) return finish(stream);
    return ruin(capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  });
}

CUresult cuEventCreate(CUevent* event, unsigned) { IN_CONTEXT({ *event = make(CUevent_st{}, current()); }); }
CUresult cuEventDestroy(CUevent event) { CALL({ destroy(event); }); }
CUresult cuEventRecord(CUevent event, CUstream stream) { CALL({ *event = {capture_of(stream), state().microseconds}; return finish(stream); }); }
CUresult cuEventQuery(CUevent) { CALL({ UNLESS_CAPTURING(); return CUDA_SUCCESS; }); }
CUresult cuEventSynchronize(CUevent) { CALL({ UNLESS_CAPTURING(); return CUDA_SUCCESS; }); }

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) { std::swap(*mode, thread_mode); return CUDA_SUCCESS; }
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  CALL({
    stream->capture = make(CUgraph_st{++state().last_id, mode, std::this_thread::get_id()}, stream->context);
    state().capturing.push_back(stream);
  });
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  CALL({
    std::erase(state().capturing, stream);
    *graph = std::exchange(stream->capture, nullptr);
    if (!(*graph)->is_ruined) return CUDA_SUCCESS;
    destroy(std::exchange(*graph, nullptr));
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  });
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  if (state().settings.is_idle) { *status = CU_STREAM_CAPTURE_STATUS_NONE; return CUDA_SUCCESS; }
  CALL({ return capture_status(stream, status); });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* copy, CUgraph graph, unsigned long long) {
  CALL({ *copy = reinterpret_cast<CUgraphExec>(make(*graph, current())); });
}
CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  CALL({
    if (CUgraph capture = capture_of(stream)) return ruin(capture);
    for (const auto& work : reinterpret_cast<CUgraph>(graph)->work) work();
    return CUDA_SUCCESS;
  });
}
CUresult cuGraphDestroy(CUgraph graph) { CALL({ destroy(graph); }); }
CUresult cuGraphExecDestroy(CUgraphExec graph) { CALL({ destroy(graph); }); }
CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  CALL({
    *count = graph->allocations.size();
    for (size_t i = 0; nodes != nullptr && i < *count; ++i) nodes[i] = &graph->allocations[i];
  });
}
CUresult cuGraphNodeGetType(CUgraphNode, CUgraphNodeType* type) { CALL({ *type = CU_GRAPH_NODE_TYPE_MEM_ALLOC; }); }
CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* params) {
  CALL({ *params = {.bytesize = node->size, .dptr = node->address}; });
}
CUresult cuUserObjectCreate(CUuserObject* object, void* pointer, CUhostFn destructor, unsigned, unsigned flags) {
  if (flags != CU_USER_OBJECT_NO_DESTRUCTOR_SYNC) return CUDA_ERROR_INVALID_VALUE;
  CALL({ *object = make(CUuserObject_st{{pointer, destructor}}, nullptr); });
}
CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned, unsigned flags) {
  CALL({
    graph->user_objects.push_back(object->reference);
    if (flags == CU_GRAPH_USER_OBJECT_MOVE) destroy(object);
  });
}

// Newer headers give these names to later versions than the loader uses.
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  const double spent = end->microseconds - start->microseconds;
  CALL({ *milliseconds = static_cast<float>(spent > 0 ? spent : state().settings.unspent_microseconds) / 1000; });
}
CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph, const CUgraphNode**, size_t*) {
  CALL({
    *graph = capture_of(stream);
    *id = *graph != nullptr ? (*graph)->id : 0;
    return capture_status(stream, status);
  });
}
// clang-format on

}  // extern "C"

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
