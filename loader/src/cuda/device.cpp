#include "kbuild/device.hpp"

#include <utility>

#include "artifacts/text.hpp"
#include "cuda/capture.hpp"
#include "cuda/pool.hpp"

namespace kbuild {
namespace {

using namespace detail;
using artifacts::cat;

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
std::size_t Device::total_memory() const { return free_and_total(*context_).second; }
CUctx_st* Device::native_handle() const noexcept { return context_->handle; }

bool operator==(const Device& a, const Device& b) noexcept {
  return a.context_->id == b.context_->id;
}

std::size_t Device::free_memory() const {
  release_ended_graphs();
  const ContextScope cuda(*context_);
  const Pool* pool = Pool::find(*context_);
  return free_and_total(*context_).first + (pool != nullptr ? pool->spare_bytes() : 0);
}

void Device::release_unused_memory() const {
  release_ended_graphs();
  if (Pool* pool = Pool::find(*context_)) pool->release_spare(ContextScope(*context_));
}

void Device::synchronize() const {
  check(ContextScope(*context_)->cuCtxSynchronize(), "synchronize the device");
}

}  // namespace kbuild
