#pragma once

#include <array>
#include <map>
#include <mutex>

#include "artifacts/metadata.hpp"
#include "cuda/context.hpp"

namespace kbuild::detail {

/// A unit's images, each handed to the driver when a device first needs it.
class Module {
 public:
  explicit Module(artifacts::Unit unit) : unit_(std::move(unit)) {}
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  const artifacts::Unit& unit() const { return unit_; }

  /// The choice is the unit's, not a kernel's, so kernels that share variables share one copy.
  const artifacts::Image* image_for(int capability) const {
    return best_image(unit_.images, capability);
  }

  /// `kernel` names who is asking, for messages.
  CUlib_st* library(const artifacts::Image& image, const std::string& kernel);

  /// Throws for a failed step of loading, at any of which the driver may run its JIT.
  void check_loading(cu::Status status, const artifacts::Image& image,
                     const std::string& kernel) const;

  /// For KBUILD_CAPTURE: keeps the first hash that it is given of a variable in a context, and
  /// gives that one.
  artifacts::Hash first_value(const Context& context, const std::string& symbol,
                              const artifacts::Hash& value) {
    const std::lock_guard lock(mutex_);
    return first_values_.try_emplace({context.id, symbol}, value).first->second;
  }

 private:
  artifacts::Unit unit_;
  std::mutex mutex_;
  std::map<const artifacts::Image*, CUlib_st*> libraries_;
  std::map<std::pair<std::uint64_t, std::string>, artifacts::Hash> first_values_;
  // The driver keeps these addresses, and writes to them whenever it compiles.
  std::string jit_log_;
  std::array<cu::JitOption, 2> jit_options_{cu::JitOption::error_log,
                                            cu::JitOption::error_log_size};
  std::array<void*, 2> jit_values_{};
};

}  // namespace kbuild::detail
