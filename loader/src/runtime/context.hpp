#pragma once

#include <string>

#include "access.hpp"
#include "runtime/driver.hpp"

namespace kbuild::detail {

/// One life of a CUDA context. A reset keeps the handle and changes the id, and the driver crashes
/// on streams from before it, so every use begins by comparing ids. Contexts are never destroyed,
/// and there is one object for each, so they compare by address.
struct Context {
  const Driver& api;
  CUctx_st* handle;
  unsigned long long id;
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
  /// "device 0 (NVIDIA H100)".
  std::string label() const;

 private:
  [[noreturn]] void fail_dead() const;
};

const Context& context_of(CUctx_st* handle);
int capability_of(int ordinal);

/// Why something of one context cannot be used with a stream of another. `what` is as in "the
/// buffer".
Fault context_mismatch(std::string_view what, const Context& theirs, const Context& streams);

/// Makes a context current, and puts the caller's back afterwards.
class ContextScope {
 public:
  explicit ContextScope(const Context& context);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

  const Driver* operator->() const { return &api_; }

 private:
  const Driver& api_;
  bool pushed_;
};

/// For destructors: a dead context has already released everything, and failures have no remedy.
template <class Release>
void release_in(const Context& context, Release release) noexcept {
  if (!context.is_alive()) return;
  try {
    const ContextScope scope(context);
    release(context.api);
  } catch (const std::exception&) {
  }
}

}  // namespace kbuild::detail
