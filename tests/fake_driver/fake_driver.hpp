#pragma once

// A libcuda.so.1 with no GPU behind it. Device memory is host memory, everything runs at once, and
// kernels do nothing unless a test gives them a body. It aborts where the real driver would crash.
// FAKE_CUDA_DEVICES lists the devices' capabilities; the default is "90,90,80".

#include <array>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace fake {

struct Launch {
  std::string symbol;
  std::string image;  ///< the library's text, where it is PTX
  std::array<unsigned, 3> grid, block, cluster;
  unsigned shared_bytes;
  bool cooperative, programmatic;
  void* stream;
  void** arguments;  ///< valid only while the launch runs
};

struct Settings {
  std::function<void(const Launch&)> on_launch;
  std::string jit_log;
  std::vector<std::size_t> parameter_sizes;
  int max_threads = 1024;
  int static_shared_bytes = 0;
  std::size_t free_memory = std::size_t{1} << 30;
  /// Launching and checking a context then do nothing at all, for benchmarks.
  bool is_idle = false;
};

Settings& settings();
/// Restores the settings, and forgets the calls and any planned failure.
void reset();

/// The next call of this name fails with `status`.
void fail_next(const std::string& call, int status);
/// The call after `successes` more fails, unless it is one that releases something.
void fail_after(int successes);
bool has_failed();

std::vector<std::string> calls();
std::size_t count(const std::string& call);
/// Allocations, streams, events, libraries and graphs.
std::size_t live_objects();
/// Of this thread's stack.
std::size_t context_depth();

/// As cudaDeviceReset does.
void reset_device(int ordinal);
/// A context that is not the primary one.
void* create_context(int ordinal);

}  // namespace fake
