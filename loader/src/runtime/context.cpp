#include "runtime/context.hpp"

#include <array>
#include <map>
#include <mutex>

#include "artifacts/text.hpp"

namespace kbuild::detail {
namespace {

using artifacts::cat;
using Attribute = cu::DeviceAttribute;

int attribute(int ordinal, Attribute first, unsigned axis = 0) {
  int value = 0;
  const auto wanted = static_cast<Attribute>(static_cast<unsigned>(first) + axis);
  check(driver().cuDeviceGetAttribute(&value, wanted, ordinal), "query the device");
  return value;
}

DeviceLimits limits_of(int ordinal) {
  DeviceLimits limits;
  limits.multiprocessors = attribute(ordinal, Attribute::multiprocessors);
  limits.threads_per_multiprocessor = attribute(ordinal, Attribute::max_threads_per_multiprocessor);
  limits.threads_per_block = attribute(ordinal, Attribute::max_threads_per_block);
  for (unsigned axis = 0; axis < 3; ++axis) {
    limits.block[axis] = attribute(ordinal, Attribute::max_block_x, axis);
    limits.grid[axis] = attribute(ordinal, Attribute::max_grid_x, axis);
  }
  limits.shared_bytes_per_block = attribute(ordinal, Attribute::max_shared_per_block_opt_in);
  limits.clusters = attribute(ordinal, Attribute::cluster_launch) != 0;
  limits.cooperative_launch = attribute(ordinal, Attribute::cooperative_launch) != 0;
  limits.stream_ordered_allocation = attribute(ordinal, Attribute::memory_pools) != 0;
  return limits;
}

Context describe(CUctx_st* handle, unsigned long long id) {
  Context context{driver(), handle, id, 0, 0, {}, {}};
  const ContextScope cuda(context);
  check(cuda->cuCtxGetDevice(&context.ordinal), "find the context's device");
  std::array<char, 256> name{};
  check(cuda->cuDeviceGetName(name.data(), name.size() - 1, context.ordinal), "query the device");
  context.name = name.data();
  context.capability = capability_of(context.ordinal);
  context.limits = limits_of(context.ordinal);
  return context;
}

}  // namespace

int capability_of(int ordinal) {
  return 10 * attribute(ordinal, Attribute::capability_major) +
         attribute(ordinal, Attribute::capability_minor);
}

const Context& context_of(CUctx_st* handle) {
  struct Registry {
    std::mutex mutex;
    std::map<unsigned long long, Context> by_id;
  };
  static Registry& registry = *new Registry;

  unsigned long long id = 0;
  check(driver().cuCtxGetId(handle, &id), "use the context");
  const std::lock_guard lock(registry.mutex);
  const auto known = registry.by_id.find(id);
  if (known != registry.by_id.end()) return known->second;
  return registry.by_id.emplace(id, describe(handle, id)).first->second;
}

std::string Context::label() const { return cat("device ", ordinal, " (", name, ')'); }

void Context::fail_dead() const {
  if (forked.load(std::memory_order_relaxed)) fail_forked();
  unsigned long long now = 0;
  const cu::Status status = api.cuCtxGetId(handle, &now);
  if (status != cu::Status::context_is_destroyed && status != cu::Status::invalid_context) {
    check(status, cat("use ", label()));
  }
  throw Error(
      ErrorCode::device_reset,
      cat(label(), " was reset, or its context destroyed, which ended its streams and buffers",
          "\n  make a new Device, and new streams and buffers from it; kernels still work"));
}

Fault context_mismatch(std::string_view what, const Context& theirs, const Context& streams) {
  if (theirs.ordinal != streams.ordinal) {
    return {ErrorCode::wrong_device, -1,
            cat(what, " is on ", theirs.label(), ", but the stream is on ", streams.label())};
  }
  return {ErrorCode::wrong_context, -1,
          cat(what, " belongs to context ", theirs.id, " of ", theirs.label(),
              ", but the stream to context ", streams.id)};
}

ContextScope::ContextScope(const Context& context) : api_(context.api) {
  context.require_alive();
  CUctx_st* current = nullptr;
  pushed_ = api_.cuCtxGetCurrent(&current) != cu::Status::success || current != context.handle;
  if (pushed_) check(api_.cuCtxPushCurrent(context.handle), "make the context current");
}

ContextScope::~ContextScope() {
  CUctx_st* popped = nullptr;
  if (pushed_) api_.cuCtxPopCurrent(&popped);
}

}  // namespace kbuild::detail
