#include "kbuild/device.hpp"

#include <map>
#include <mutex>

#include "artifacts/text.hpp"
#include "runtime/context.hpp"

namespace kbuild {
namespace {

using namespace detail;
using artifacts::cat;

// Retained once and for good, as the CUDA runtime does: releasing the last reference would destroy
// the context under other libraries' memory.
const Context& primary_context(int ordinal) {
  struct Retained {
    std::mutex mutex;
    std::map<int, const Context*> by_ordinal;
  };
  static Retained& retained = *new Retained;

  const Driver& api = driver();
  if (ordinal < 0 || ordinal >= api.device_count) {
    throw Error(ErrorCode::no_device, cat("there is no device ", ordinal, ": the driver sees ",
                                          artifacts::counted(api.device_count, "GPU"),
                                          ", numbered from 0\n  check CUDA_VISIBLE_DEVICES"));
  }
  const std::lock_guard lock(retained.mutex);
  const Context*& context = retained.by_ordinal[ordinal];
  if (context != nullptr && context->is_alive()) return *context;
  CUctx_st* handle = nullptr;
  check(api.cuDevicePrimaryCtxRetain(&handle, ordinal), cat("open device ", ordinal));
  try {
    context = &context_of(handle);
  } catch (...) {
    api.cuDevicePrimaryCtxRelease(ordinal);
    throw;
  }
  return *context;
}

std::pair<std::size_t, std::size_t> free_and_total(const Context& context) {
  std::pair<std::size_t, std::size_t> bytes;
  check(ContextScope(context)->cuMemGetInfo(&bytes.first, &bytes.second), "query device memory");
  return bytes;
}

}  // namespace

Device::Device(int ordinal) : context_(&primary_context(ordinal)) {}

Device Device::from_context(CUctx_st* context) {
  if (context == nullptr) {
    throw Error(ErrorCode::wrong_context,
                "there is no context: none was given, or none is current on this thread\n"
                "  use kbuild::Device{ordinal}, or call cudaSetDevice first");
  }
  return Device(context_of(context));
}

Device Device::current() {
  CUctx_st* handle = nullptr;
  check(driver().cuCtxGetCurrent(&handle), "find the current context");
  return from_context(handle);
}

int Device::count() {
  try {
    return driver().device_count;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::no_driver || error.code() == ErrorCode::no_device) return 0;
    throw;
  }
}

int Device::capability_of(int ordinal) { return detail::capability_of(ordinal); }

int Device::ordinal() const noexcept { return context_->ordinal; }
const std::string& Device::name() const noexcept { return context_->name; }
int Device::capability() const noexcept { return context_->capability; }
std::string Device::architecture() const { return cat("sm_", capability()); }
const DeviceLimits& Device::limits() const noexcept { return context_->limits; }
std::size_t Device::free_memory() const { return free_and_total(*context_).first; }
std::size_t Device::total_memory() const { return free_and_total(*context_).second; }
CUctx_st* Device::native_handle() const noexcept { return context_->handle; }

void Device::synchronize() const {
  check(ContextScope(*context_)->cuCtxSynchronize(), "synchronize the device");
}

}  // namespace kbuild
