#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "kbuild/error.hpp"
#include "runtime/driver_api.hpp"

namespace kbuild::detail {

struct Driver {
#define KBUILD_MEMBER(name, suffix, ...) cu::Status (*name)(__VA_ARGS__) = nullptr;
  KBUILD_DRIVER_CALLS(KBUILD_MEMBER)
  KBUILD_OPTIONAL_DRIVER_CALLS(KBUILD_MEMBER)
#undef KBUILD_MEMBER

  int version = 0;  ///< 13000 is CUDA 13.0
  int device_count = 0;
  bool sync_launches = false;  ///< KBUILD_SYNC
  bool log_launches = false;   ///< KBUILD_LOG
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

/// Whether a kernel went wrong on the GPU, which ruins its context.
bool is_device_fault(cu::Status status);

}  // namespace kbuild::detail
