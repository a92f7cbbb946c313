#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "cuda/driver_api.hpp"
#include "kbuild/error.hpp"

namespace kbuild::detail {

struct Driver {
#define KBUILD_MEMBER(name, suffix, ...) cu::Status (*name)(__VA_ARGS__) = nullptr;
  KBUILD_DRIVER_CALLS(KBUILD_MEMBER)
  KBUILD_OPTIONAL_DRIVER_CALLS(KBUILD_MEMBER)
#undef KBUILD_MEMBER

  int version = 0;  ///< 13000 is CUDA 13.0
  int device_count = 0;
  bool watches_launches = false;  ///< for any of the next three, so that a launch tests just this
  bool sync_launches = false;     ///< KBUILD_SYNC
  bool log_launches = false;      ///< KBUILD_LOG
  bool saves_calls = false;       ///< KBUILD_CAPTURE
};

/// Opens the driver on first use, and throws unless it has a device. The table is never destroyed,
/// so static objects may use it at exit.
const Driver& driver();

/// Set in the child of a fork made after the driver was opened.
extern std::atomic<bool> forked;

/// "CUDA_ERROR_INVALID_VALUE (invalid argument)".
std::string status_text(cu::Status status);

/// `action` completes "cannot ...".
[[noreturn]] void fail(cu::Status status, std::string_view action);
[[noreturn]] void fail_forked();

inline void check(cu::Status status, std::string_view action) {
  if (status != cu::Status::success) fail(status, action);
}

/// Whether something went wrong on the GPU that ruins its context for good.
bool is_device_fault(cu::Status status);

/// While any thread captures a graph in the global mode, the driver fails calls such as freeing
/// and waiting on every thread, and ruins that capture. It allows them on a thread in the relaxed
/// mode, which must then itself stay off the streams being captured.
class RelaxedCaptureMode {
 public:
  explicit RelaxedCaptureMode(const Driver& api)
      : api_(api), changed_(api.cuThreadExchangeStreamCaptureMode(&mode_) == cu::Status::success) {}
  RelaxedCaptureMode(const RelaxedCaptureMode&) = delete;
  RelaxedCaptureMode& operator=(const RelaxedCaptureMode&) = delete;
  ~RelaxedCaptureMode() {
    if (changed_) api_.cuThreadExchangeStreamCaptureMode(&mode_);
  }

 private:
  const Driver& api_;
  unsigned mode_ = cu::capture_mode_relaxed;  // and then the caller's
  bool changed_;
};

}  // namespace kbuild::detail
