#pragma once

#include <cstddef>
#include <string>

#include "kbuild/detail/handles.hpp"

namespace kbuild {

struct DeviceLimits {
  int multiprocessors = 0;  ///< in a green context, only its own
  int threads_per_multiprocessor = 0;
  int threads_per_block = 0;
  int block[3] = {};
  int grid[3] = {};
  int shared_bytes_per_block = 0;  ///< with the opt-in, which launches make as needed
  bool clusters = false;
  bool cooperative_launch = false;
  bool stream_ordered_allocation = false;
};

/// A GPU, and a context on it. It owns nothing and is cheap to copy.
class KBUILD_API Device {
 public:
  /// The device's primary context, which the CUDA runtime API uses too.
  explicit Device(int ordinal);
  /// Someone else's context, which must outlive what kbuild makes in it.
  static Device from_context(CUctx_st* context);
  /// The context that is current on this thread.
  static Device current();
  /// 0 where there is no driver or no GPU.
  static int count();
  /// As `capability`, without the cost of making a context.
  static int capability_of(int ordinal);

  int ordinal() const noexcept;
  const std::string& name() const noexcept;
  /// 10 * major + minor: 90 on an H100.
  int capability() const noexcept;
  /// "sm_90".
  std::string architecture() const;
  const DeviceLimits& limits() const noexcept;
  /// Includes what kbuild keeps from freed buffers for later ones.
  std::size_t free_memory() const;
  std::size_t total_memory() const;
  /// Waits for the device's work, and gives the driver what kbuild keeps from freed buffers.
  void release_unused_memory() const;
  void synchronize() const;
  CUctx_st* native_handle() const noexcept;

  friend KBUILD_API bool operator==(const Device& a, const Device& b) noexcept;

 private:
  friend detail::Access;
  explicit Device(const detail::Context& context) : context_(&context) {}

  const detail::Context* context_;
};

}  // namespace kbuild
