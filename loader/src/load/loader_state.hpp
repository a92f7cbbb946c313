#pragma once

#include <map>
#include <mutex>

#include "load/loaded.hpp"
#include "load/resolve.hpp"

namespace kbuild::detail {

struct LoaderState {
  artifacts::Container find(const Binary& caller, const std::string& name_or_path) {
    const std::lock_guard lock(resolver_mutex);
    return resolver.find(name_or_path, &caller);
  }
  std::vector<artifacts::Container> find_package(const Binary& caller, const std::string& package) {
    const std::lock_guard lock(resolver_mutex);
    return resolver.find_package(package, &caller);
  }
  std::shared_ptr<KernelState> load(const Binary& caller, artifacts::Container&& artifact);
  /// With `first_use`, the driver is not started here, and its faults show at the first launch.
  enum class Start : std::uint8_t { now, first_use };
  Kernel load_named(const Binary& caller, const std::string& name_or_path, Start start);

  LoadedKernels loaded;
  std::mutex resolver_mutex;  // for the two below
  Resolver resolver;
  /// By name or absolute path, and by the copy of their package.
  std::map<std::pair<std::string, std::uint32_t>, std::shared_ptr<const FamilyState>> families;
};

}  // namespace kbuild::detail
