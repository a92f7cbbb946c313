#include "check/dry_check.hpp"

#include <algorithm>

namespace kbuild::detail {
namespace {

LaunchLimits limits_of(const artifacts::Entry& entry, int multiprocessors) {
  const DeviceLimits any{.multiprocessors = multiprocessors,
                         .threads_per_block = 1024,
                         .block = {1024, 1024, 64},
                         .grid = {INT32_MAX, 65535, 65535},
                         .shared_bytes_per_block = 227 * 1024,
                         .clusters = true,
                         .cooperative_launch = true};
  return {any, entry.bounds, any.threads_per_block, 0, static_cast<int>(entry.resources.shared),
          true};
}

LaunchOptions filled_in(LaunchOptions options, const Geometry& geometry) {
  const auto dim3 = [](const unsigned(&sizes)[3]) { return Dim3(sizes[0], sizes[1], sizes[2]); };
  options.grid = dim3(geometry.grid);
  options.block = dim3(geometry.block);
  if (geometry.has_cluster) options.cluster = dim3(geometry.cluster);
  options.shared_bytes = geometry.shared_bytes;
  return options;
}

}  // namespace

LaunchLimits DryCheck::limits() const {
  const std::vector<artifacts::Entry>& entries = signature.info.entries;
  const auto allowed = [](const artifacts::Entry& entry) {
    return entry.bounds.max_threads != 0 ? entry.bounds.max_threads : UINT32_MAX;
  };
  return limits_of(
      *std::max_element(entries.begin(), entries.end(),
                        [&](const auto& a, const auto& b) { return allowed(a) < allowed(b); }),
      multiprocessors);
}

/// Images can differ in their bounds, and a call is right if any of them takes it. Otherwise the
/// faults are those of the loosest.
LaunchOptions DryCheck::run(const Inputs& inputs) const {
  const LaunchLimits loosest = limits();
  Call call(signature, inputs, nullptr, &options, loosest);
  const Geometry geometry = resolve_geometry(call, &options, loosest);
  if (!call.is_refused()) return filled_in(options, geometry);
  for (const artifacts::Entry& entry : signature.info.entries) {
    const LaunchLimits its_limits = limits_of(entry, multiprocessors);
    Call again(signature, inputs, nullptr, &options, its_limits);
    const Geometry other = resolve_geometry(again, &options, its_limits);
    if (!again.is_refused()) return filled_in(options, other);
  }
  call.throw_faults();
}

}  // namespace kbuild::detail
