#pragma once

#include "artifacts/bounds.hpp"
#include "kbuild/device.hpp"
#include "kbuild/launch_options.hpp"

namespace kbuild::detail {

inline const Size& along(const Dim3& sizes, std::size_t axis) {
  return axis == 0 ? sizes.x : (axis == 1 ? sizes.y : sizes.z);
}

/// What one kernel may ask of one device.
struct LaunchLimits {
  DeviceLimits device;
  artifacts::Bounds bounds;
  int max_threads;  ///< as the driver reports it, with the kernel's registers counted
  int registers;
  int static_shared_bytes;
  bool programmatic_launch;

  bool allows_threads(unsigned threads) const {
    return threads <= static_cast<unsigned>(max_threads) &&
           (bounds.max_threads == 0 || threads <= bounds.max_threads);
  }
  int room_for_shared() const { return device.shared_bytes_per_block - static_shared_bytes; }
};

}  // namespace kbuild::detail
