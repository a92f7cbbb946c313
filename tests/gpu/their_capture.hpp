#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <thread>
#include <utility>

#include "fixture.hpp"

/// A program that captures a graph on a stream of its own, with the runtime API.
struct TheirCapture : Gpu {
  TheirCapture() = default;
  TheirCapture(const TheirCapture&) = delete;
  TheirCapture& operator=(const TheirCapture&) = delete;
  ~TheirCapture() {
    destroy_graph();
    cudaStreamDestroy(theirs.native_handle());
  }

  /// The test case runs once for each mode of capture, which must survive.
  template <class Record>
  void capture(Record record) {
    cudaStreamCaptureMode mode{};
    SUBCASE("global") { mode = cudaStreamCaptureModeGlobal; }
    SUBCASE("thread-local") { mode = cudaStreamCaptureModeThreadLocal; }
    SUBCASE("relaxed") { mode = cudaStreamCaptureModeRelaxed; }
    // What earlier graphs kept must go now, as compute-sanitizer would end this capture over it.
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    device.release_unused_memory();
    REQUIRE(cudaStreamBeginCapture(theirs.native_handle(), mode) == cudaSuccess);
    CHECK_NOTHROW(record());
    cudaGraph_t graph = nullptr;
    REQUIRE(cudaStreamEndCapture(theirs.native_handle(), &graph) == cudaSuccess);
    REQUIRE(cudaGraphInstantiate(&executable, graph, 0) == cudaSuccess);
    cudaGraphDestroy(graph);
  }
  void replay() const {
    REQUIRE(cudaGraphLaunch(executable, theirs.native_handle()) == cudaSuccess);
    theirs.synchronize();
  }
  void destroy_graph() {
    if (executable != nullptr) cudaGraphExecDestroy(std::exchange(executable, nullptr));
  }

  static cudaStream_t new_stream() {
    cudaStream_t handle = nullptr;
    REQUIRE(cudaStreamCreate(&handle) == cudaSuccess);
    return handle;
  }

  kbuild::StreamView theirs{new_stream()};
  cudaGraphExec_t executable = nullptr;
};
