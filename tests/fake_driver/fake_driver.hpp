#pragma once

// A libcuda.so.1 with no GPU behind it. Device memory is host memory, and kernels do nothing
// unless a test gives them a body. Work runs at once, except that a thread's default stream runs
// only when something waits for it. It aborts where the real driver would crash, and ruins a
// capture where that would. FAKE_CUDA_DEVICES lists the devices' capabilities; the default is
// "90,90,80".

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

struct CUctx_st;

namespace fake {

struct Launch {
  std::string symbol;
  std::string image;  ///< the library's text, where it is PTX
  std::array<unsigned, 3> grid, block, cluster;
  unsigned shared_bytes;
  bool cooperative, programmatic;
  void* stream;
  void** arguments;  ///< null unless the launch runs at once, and valid only then
};

/// What this driver writes into a `CUtensorMap`: the arguments that it was made from.
struct TensorMap {
  void* address;
  std::array<std::uint64_t, 5> shape;
  std::array<std::uint64_t, 4> strides;
  std::array<std::uint16_t, 5> box, steps;
  std::uint8_t type, rank, interleave, swizzle, l2_promotion, fill;
};

struct Settings {
  std::function<void(const Launch&)> on_launch;
  /// Called with no lock held, where the real driver would compile.
  std::function<void(const void* code)> on_load;
  std::function<void(std::size_t bytes)> on_fill;
  std::string jit_log;
  std::vector<std::size_t> parameter_sizes;
  int max_threads = 1024;
  int static_shared_bytes = 0;
  std::size_t free_memory = std::size_t{1} << 30;
  /// If not 0, each allocation is a reservation with this many mappings of 16 bytes at its start.
  std::size_t mappings = 0;
  /// All of the host's memory then counts as pinned, so that a framework with no GPU can launch.
  bool pins_all = false;
  /// What events measure around work that spends no time.
  double unspent_microseconds = 250;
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
bool has_default_capture_mode();
/// What pools hold and nobody uses.
std::size_t spare_in_pools();

/// Advances the clock that events read. Between events with nothing spent lie 250 microseconds.
void spend(double microseconds);

/// As cudaDeviceReset does.
void reset_device(int ordinal);
/// A context that is not the primary one. With multiprocessors, it is a green one.
CUctx_st* create_context(int ordinal, unsigned green_multiprocessors = 0);

}  // namespace fake
