#pragma once

// What the fake driver's parts share.

#include <cuda.h>

#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "fake_driver.hpp"

// NOLINTBEGIN(readability-identifier-naming)
struct CUctx_st {
  int ordinal = 0;
  unsigned long long id = 0;  // 0 once destroyed
  unsigned green_multiprocessors = 0;
};
struct CUgraphNode_st {
  CUdeviceptr address;
  std::size_t size;
  std::shared_ptr<void> memory;
};
struct CUgraph_st {
  cuuint64_t id;
  CUstreamCaptureMode mode;
  std::thread::id thread;
  bool is_ruined = false;
  std::vector<std::function<void()>> work;
  std::deque<CUgraphNode_st> allocations;
  std::vector<std::shared_ptr<void>> user_objects;
};
struct CUstream_st {
  CUcontext context;
  int priority;
  bool waits_for_null_stream;
  CUgraph capture = nullptr;
};
struct CUevent_st {
  CUgraph capture = nullptr;  // that it was recorded in
  double microseconds = 0;
};
struct CUmemPoolHandle_st {
  cuuint64_t threshold = 0, reserved = 0, used = 0;
};
// NOLINTEND(readability-identifier-naming)

namespace fake {

inline constexpr std::size_t total_memory = std::size_t{2} << 30;

struct Block {
  std::size_t size;
  int ordinal;
  CUmemoryPool pool;
  unsigned long long id;
};

struct State {
  State();

  std::recursive_mutex mutex;
  Settings settings;
  std::vector<int> capabilities;
  std::deque<CUctx_st> contexts;
  unsigned long long last_id = 0;
  std::map<const void*, std::pair<std::shared_ptr<void>, CUcontext>> objects;
  std::map<CUdeviceptr, Block> blocks;
  std::deque<CUmemPoolHandle_st> pools;
  std::vector<CUstream> capturing;
  /// What each thread's default stream has not run yet.
  std::map<std::thread::id, std::vector<std::function<void()>>> pending;
  std::vector<std::string> calls;
  std::map<std::string, int> failures;
  int successes_left = -1;
  bool has_failed = false;
  double microseconds = 0;
};

State& state();
CUcontext current();
CUresult planned_result(const std::string& call);

template <class Body>
CUresult call(const char* name, Body body) {
  const std::lock_guard lock(state().mutex);
  const CUresult planned = planned_result(name);
  if (planned != CUDA_SUCCESS) return planned;
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return CUDA_SUCCESS;
  } else {
    return body();
  }
}

/// For the calls that need a current context.
template <class Body>
CUresult in_context(const char* name, Body body) {
  return current() == nullptr ? CUDA_ERROR_INVALID_CONTEXT : call(name, body);
}

template <class T>
T* make(T value, CUcontext context) {
  const auto object = std::make_shared<T>(std::move(value));
  state().objects[object.get()] = {object, context};
  return object.get();
}

void destroy(const void* object);

CUgraph capture_of(CUstream stream);
/// Runs the work, records it, or leaves it pending, as the stream has it.
CUresult enqueue(CUstream stream, const std::function<void()>& work);
void finish_all_work();
/// For the calls that a capture forbids unless this thread's mode is relaxed. Ruins those captures.
bool disturbs_a_capture();
/// What pools do at every wait.
void trim_pools();

}  // namespace fake

// cuda.h gives most of these their versioned names and checks their types.
#define CALL(...) return call(__func__, [&] __VA_ARGS__)
#define IN_CONTEXT(...) return in_context(__func__, [&] __VA_ARGS__)
#define FAIL_IF(condition, status) return (condition) ? (status) : CUDA_SUCCESS
#define UNLESS_CAPTURING() \
  if (disturbs_a_capture()) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
