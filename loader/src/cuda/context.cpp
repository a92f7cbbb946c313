#include "cuda/context.hpp"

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

// Only a stream can say so.
bool is_green(const ContextScope& cuda) {
  if (cuda->cuStreamGetGreenCtx == nullptr) return false;
  CUstream_st* stream = nullptr;
  check(cuda->cuStreamCreateWithPriority(&stream, cu::stream_non_blocking, 0), "query the context");
  CUgreenCtx_st* green = nullptr;
  const cu::Status status = cuda->cuStreamGetGreenCtx(stream, &green);
  cuda->cuStreamDestroy(stream);
  if (status != cu::Status::not_supported) check(status, "query the context");
  return green != nullptr;
}

// A green context is a part of a device's multiprocessors, and has no memory of its own.
void describe_green(Context& context) {
  const Driver& api = context.api;
  cu::Resource resource{};
  check(api.cuCtxGetDevResource(context.handle, &resource, cu::resource_type_multiprocessors),
        "query the green context");
  context.limits.multiprocessors = static_cast<int>(resource.multiprocessors);
  CUctx_st* primary = nullptr;
  check(api.cuDevicePrimaryCtxRetain(&primary, context.ordinal), "query the green context");
  const cu::Status status = api.cuCtxGetId(primary, &context.memory_id);
  api.cuDevicePrimaryCtxRelease(context.ordinal);
  check(status, "query the green context");
}

Context describe(CUctx_st* handle, unsigned long long id) {
  Context context{driver(), handle, id, id, 0, 0, {}, {}};
  const ContextScope cuda(context);
  check(cuda->cuCtxGetDevice(&context.ordinal), "find the context's device");
  std::array<char, 256> name{};
  check(cuda->cuDeviceGetName(name.data(), name.size() - 1, context.ordinal), "query the device");
  context.name = name.data();
  context.capability = capability_of(context.ordinal);
  context.limits = limits_of(context.ordinal);
  if (is_green(cuda)) describe_green(context);
  return context;
}

const Context& living(const Context& context) {
  context.require_alive();
  return context;  // NOLINT(bugprone-return-const-ref-from-parameter): never a temporary
}

}  // namespace

int l2_bytes_of(int ordinal) { return attribute(ordinal, Attribute::l2_bytes); }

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
  // A launch on a plain cudaStream_t comes here, and must take no lock.
  thread_local const Context* latest = nullptr;
  if (latest != nullptr && latest->id == id) return *latest;
  const std::lock_guard lock(registry.mutex);
  auto known = registry.by_id.find(id);
  if (known == registry.by_id.end()) known = registry.by_id.emplace(id, describe(handle, id)).first;
  latest = &known->second;
  return *latest;
}

// Retained once and for good, as the CUDA runtime does: releasing the last reference would destroy
// the context under other libraries' memory.
const Context& primary_context(int ordinal) {
  struct Primary {
    std::mutex mutex;
    std::map<int, const Context*> by_ordinal;
  };
  static Primary& retained = *new Primary;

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

const Context* current_context() {
  const Driver& api = driver();
  CUctx_st* handle = nullptr;
  check(api.cuCtxGetCurrent(&handle), "find the current context");
  unsigned long long id = 0;
  if (handle == nullptr || api.cuCtxGetId(handle, &id) != cu::Status::success) return nullptr;
  return &context_of(handle);
}

bool has_primary_context(int ordinal) {
  unsigned flags = 0;
  int active = 0;
  check(driver().cuDevicePrimaryCtxGetState(ordinal, &flags, &active), "query the device");
  return active != 0;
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

ContextScope::ContextScope(const Context& context) : api_(living(context).api), relaxed_(api_) {
  CUctx_st* current = nullptr;
  pushed_ = api_.cuCtxGetCurrent(&current) != cu::Status::success || current != context.handle;
  if (pushed_) check(api_.cuCtxPushCurrent(context.handle), "make the context current");
}

void ContextScope::wait_for_all_work() const noexcept {
  // Freeing plain memory waits for everything that could still be using it.
  cu::Address byte = 0;
  if (api_.cuMemAlloc(&byte, 1) == cu::Status::success) {
    api_.cuMemFree(byte);
  } else {
    api_.cuCtxSynchronize();
  }
}

ContextScope::~ContextScope() {
  CUctx_st* popped = nullptr;
  if (pushed_) api_.cuCtxPopCurrent(&popped);
}

}  // namespace kbuild::detail
