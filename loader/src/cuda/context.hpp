#pragma once

#include <string>

#include "access.hpp"
#include "cuda/driver.hpp"

namespace kbuild::detail {

/// One life of a CUDA context. A reset keeps the handle and changes the id, and the driver crashes
/// on streams from before it, so every use begins by comparing ids. These objects are never
/// destroyed. Each copy of the loader in a process has its own, so they too compare by id.
struct Context {
  const Driver& api;
  CUctx_st* handle;
  unsigned long long id;
  /// The context that owns its memory: a green context's primary one, and otherwise itself.
  unsigned long long memory_id;
  int ordinal;
  int capability;
  std::string name;
  DeviceLimits limits;

  bool is_alive() const noexcept {
    unsigned long long now = 0;
    return !forked.load(std::memory_order_relaxed) &&
           api.cuCtxGetId(handle, &now) == cu::Status::success && now == id;
  }
  void require_alive() const {
    if (!is_alive()) fail_dead();
  }
  bool shares_memory_with(const Context& other) const noexcept {
    return memory_id == other.memory_id;
  }
  /// "device 0 (NVIDIA H100)".
  std::string label() const;

 private:
  [[noreturn]] void fail_dead() const;
};

const Context& context_of(CUctx_st* handle);
const Context& primary_context(int ordinal);
/// Null where this thread has none, or a destroyed one.
const Context* current_context();
/// Whether anyone has made it yet, which takes much time and device memory.
bool has_primary_context(int ordinal);
int capability_of(int ordinal);
int l2_bytes_of(int ordinal);

/// Why something of one context cannot be used with a stream of another. `what` is as in "the
/// buffer".
Fault context_mismatch(std::string_view what, const Context& theirs, const Context& streams);

/// Makes a context current and relaxes the capture mode, and puts the caller's back afterwards.
class ContextScope {
 public:
  explicit ContextScope(const Context& context);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

  const Driver* operator->() const { return &api_; }

  /// As cuCtxSynchronize, which would ruin any capture in progress.
  void wait_for_all_work() const noexcept;

 private:
  const Driver& api_;
  RelaxedCaptureMode relaxed_;
  bool pushed_;
};

/// For destructors: a dead context has already released everything, and failures have no remedy.
template <class Release>
void release_in(const Context& context, Release release) noexcept {
  if (!context.is_alive()) return;
  try {
    const ContextScope scope(context);
    release(scope);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace kbuild::detail
