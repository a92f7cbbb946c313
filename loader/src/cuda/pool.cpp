#include "cuda/pool.hpp"

#include <algorithm>
#include <map>

namespace kbuild::detail {
namespace {

struct Pools {
  std::mutex mutex;
  std::map<int, Pool> by_ordinal;
};

Pools& pools() {
  static Pools& instance = *new Pools;
  return instance;
}

}  // namespace

Pool::Pool(const Context& context) : api_(context.api) {
  std::size_t total = 0;
  check(api_.cuDeviceTotalMem(&total, context.ordinal), "query device memory");
  most_spare_ = total / 8;
  const cu::PoolProperties properties{.ordinal = context.ordinal};
  check(api_.cuMemPoolCreate(&handle_, &properties), "create a memory pool");
}

Pool& Pool::of(const Context& context) {
  const std::lock_guard lock(pools().mutex);
  return pools().by_ordinal.try_emplace(context.ordinal, context).first->second;
}

Pool* Pool::find(const Context& context) {
  const std::lock_guard lock(pools().mutex);
  const auto found = pools().by_ordinal.find(context.ordinal);
  return found != pools().by_ordinal.end() ? &found->second : nullptr;
}

cu::Status Pool::allocate(cu::Address& address, std::size_t bytes, CUstream_st* stream) {
  free_abandoned();
  const cu::Status status = api_.cuMemAllocFromPoolAsync(&address, bytes, handle_, stream);
  if (status == cu::Status::success) {
    const std::lock_guard lock(mutex_);
    used_ += bytes;
    follow_use();
  }
  return status;
}

void Pool::forget(std::size_t bytes) noexcept {
  const std::lock_guard lock(mutex_);
  used_ -= bytes;
  follow_use();
}

void Pool::abandon(cu::Address address, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  used_ -= bytes;
  abandoned_.push_back(address);
}

void Pool::free_abandoned() {
  const std::lock_guard lock(mutex_);
  for (const cu::Address address : abandoned_) api_.cuMemFree(address);
  abandoned_.clear();
}

// The driver's threshold counts memory in use as well, so it has to move with that. It moves in
// steps, to save most allocations the call.
void Pool::follow_use() {
  const std::size_t step = most_spare_ / 8;
  std::uint64_t wanted = used_ / step * step + most_spare_;
  if (wanted != threshold_ &&
      api_.cuMemPoolSetAttribute(handle_, cu::PoolAttribute::release_threshold, &wanted) ==
          cu::Status::success) {
    threshold_ = wanted;
  }
}

std::size_t Pool::spare_bytes() const {
  const auto bytes = [&](cu::PoolAttribute attribute) {
    std::uint64_t value = 0;
    check(api_.cuMemPoolGetAttribute(handle_, attribute, &value), "query the memory pool");
    return value;
  };
  const std::uint64_t used = bytes(cu::PoolAttribute::used_bytes);
  // Another thread may free and wait between the two questions.
  return std::max(bytes(cu::PoolAttribute::reserved_bytes), used) - used;
}

void Pool::release_spare(const ContextScope& cuda) {
  free_abandoned();
  // Memory is spare only once its stream has reached the free.
  cuda.wait_for_all_work();
  check(api_.cuMemPoolTrimTo(handle_, 0), "release unused memory");
}

}  // namespace kbuild::detail
