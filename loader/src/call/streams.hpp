#pragma once

// Devices and streams, for callers that know them as a framework's numbers and handles.

#include <array>
#include <optional>
#include <vector>

#include "cuda/stream_state.hpp"

namespace kbuild::detail {

/// Saves asking the driver for a device's primary context. It is for one thread at a time.
class KnownContexts {
 public:
  const Context& of_device(int ordinal) {
    if (ordinal < 0 || ordinal >= std::ssize(contexts_)) return primary_context(ordinal);
    if (contexts_[ordinal] == nullptr) contexts_[ordinal] = &primary_context(ordinal);
    return *contexts_[ordinal];
  }
  /// A default stream does not tell its device, so it is `device`'s, else the current context's.
  StreamView stream(void* handle, std::optional<int> device) {
    auto* const stream = static_cast<CUstream_st*>(handle);
    if (!is_default_stream(stream) || (!device && current_context() != nullptr)) return stream;
    return Access::stream(&of_device(device.value_or(0)), stream, nullptr);
  }
  /// After a reset, so that the next call finds the new ones.
  void forget() { contexts_ = {}; }

 private:
  std::array<const Context*, 64> contexts_{};
};

/// The streams on which a call's frameworks make and free its arrays, where the kernel runs on
/// another.
class OtherStreams {
 public:
  void add(void* handle, bool is_torch) { streams_.push_back({handle, is_torch}); }
  /// For an array whose framework does not tell its stream.
  void add_unknown() { has_unknown_ = true; }

  /// Makes the kernel's stream wait for what the others have queued.
  void order_before(const StreamView& own) const;
  /// Keeps the frameworks from reusing the memory before the kernel ends. With `torch_knows`,
  /// PyTorch has been told, and its stream need not wait.
  void order_after(const StreamView& own, bool torch_knows) const;

 private:
  struct Other {
    void* handle;
    bool is_torch;
  };

  std::vector<Other> streams_;
  bool has_unknown_ = false;
};

/// Whether the stream's GPU can use these bytes of the host's, as it can where they are pinned.
bool reaches_host_memory(const StreamView& stream, std::uintptr_t address, std::size_t bytes);

/// A table of pointers on the device, for the stream's next kernel. A graph keeps its own copy.
Buffer<std::uint64_t> upload_table(const StreamView& stream, std::span<const std::uint64_t> table);

/// 13000 is CUDA 13.0.
int driver_version();
int l2_bytes(Device device);

}  // namespace kbuild::detail
