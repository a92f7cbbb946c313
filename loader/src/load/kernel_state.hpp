#pragma once

#include <atomic>
#include <forward_list>
#include <memory>
#include <mutex>

#include "check/geometry.hpp"
#include "load/module.hpp"

namespace kbuild::detail {

/// A kernel in one context. Launching its CUfunction is about 100 ns faster than its CUkernel.
struct Binding {
  const Context& context;
  const artifacts::Image& image;
  CUlib_st* library;
  CUfunc_st* function;
  const Binding* older;
  /// Code for an older GPU has no wait for the kernel ahead of it, so it must not start early.
  bool may_start_early;
  LaunchLimits limits;
  mutable std::atomic<bool> large_shared_allowed{false};
  mutable std::atomic<bool> large_cluster_allowed{false};

  /// Makes the driver's opt-in for more than 48 KB of shared memory, if it is needed.
  void allow_shared(std::size_t dynamic_bytes) const {
    const bool large =
        dynamic_bytes + static_cast<std::size_t>(limits.static_shared_bytes) > 48 << 10;
    if (large && !large_shared_allowed.load(std::memory_order_acquire)) allow_large_shared();
  }
  void allow_large_shared() const;
  void allow_large_cluster() const;
  cu::Address address_of(const artifacts::Variable& variable) const;
};

struct KernelState {
 public:
  KernelState(std::shared_ptr<const SignatureState> its_signature,
              std::shared_ptr<Module> its_module)
      : signature(std::move(its_signature)), module(std::move(its_module)) {}

  /// Takes a lock only on the first call for a context.
  const Binding& bind(const Context& context) {
    const Binding* known = find(context);
    return known != nullptr ? *known : add_binding(context);
  }

  /// Null where the kernel has no image for such a device.
  const artifacts::Entry* entry_for(int capability) const;
  /// Hands the image for some visible GPU to the driver, so that faults show at load.
  void load_for_visible_devices();

  const std::shared_ptr<const SignatureState> signature;
  const std::shared_ptr<Module> module;
  std::atomic<bool> has_warned_of_overlap{false};

 private:
  const Binding* find(const Context& context) const {
    const Binding* binding = newest_.load(std::memory_order_acquire);
    while (binding != nullptr && &binding->context != &context && binding->context.id != context.id)
      binding = binding->older;
    return binding;
  }
  const Binding& add_binding(const Context& context);
  [[noreturn]] void fail_no_image(int capability) const;

  std::mutex mutex_;  // for writers of the two below
  std::forward_list<std::unique_ptr<Binding>> bindings_;
  std::atomic<const Binding*> newest_{nullptr};
};

inline KernelState& state_of(const Kernel& kernel) {
  return require(Access::state(kernel), "the kernel");
}

}  // namespace kbuild::detail
