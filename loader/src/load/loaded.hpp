#pragma once

#include <map>
#include <mutex>
#include <set>
#include <tuple>
#include <unordered_map>

#include "artifacts/container.hpp"
#include "load/kernel_state.hpp"

namespace kbuild::detail {

/// What one Loader holds, apart for each copy of a package. Its lock is never held across a call to
/// the driver, which may compile for seconds.
class LoadedKernels {
 public:
  /// By the name or path that it was held under.
  std::shared_ptr<KernelState> find(const Binary& caller, const std::string& key);

  /// A kernel that the driver has not seen yet. It shares its module with those made from the same
  /// unit, also while they are still loading.
  std::shared_ptr<KernelState> make(const Binary& caller, artifacts::Container&& artifact);

  /// For what has loaded; a failure leaves no trace. Where another thread was first, gives its
  /// kernel.
  std::shared_ptr<KernelState> hold(const Binary& caller, const std::string& key,
                                    const std::shared_ptr<KernelState>& kernel);
  /// Keeps the module's variables for later kernels.
  void hold(const std::shared_ptr<Module>& module);

 private:
  using Copy = std::uint32_t;
  struct Named {
    std::string package;
    std::map<Copy, std::shared_ptr<KernelState>> copies;
  };
  struct Variable {
    artifacts::Hash unit;
    std::weak_ptr<Module> module;
  };

  void refuse_mixed_builds(Copy copy, const artifacts::Container& artifact) const;

  std::mutex mutex_;
  std::unordered_map<std::string, Named> kernels_;
  std::set<std::shared_ptr<Module>> held_;
  // The hash covers package and source.
  std::map<std::pair<Copy, artifacts::Hash>, std::weak_ptr<Module>> modules_;
  std::map<std::tuple<Copy, std::string, std::string>, Variable> variables_;  // by scope and symbol
};

}  // namespace kbuild::detail
