#pragma once

// What the tool and Python ask of kernels and families beyond the public headers. `load/` and
// `family/` define these.

#include "call/arguments.hpp"
#include "check/limits.hpp"

namespace kbuild::detail {

/// As `Loader::load`, but the driver first starts when the kernel is used.
Kernel load_lazily(Loader& loader, const std::string& name_or_path);
const LaunchLimits& limits_on(const Kernel& kernel, const StreamView& stream);
std::vector<AddressRange> variables_of(const Kernel& kernel, const StreamView& stream);

/// The kernel's code, and the whole artifact that holds it, as they were loaded.
const artifacts::Unit& unit_of(const Kernel& kernel);
std::string artifact_of(const Kernel& kernel);

/// A call, as far as choosing a variant goes.
struct Request {
  std::span<const NamedValue> named;
  const LaunchOptions* options;
  const Context* context;  ///< null stands for any device
  std::span<const Argument> args;
  /// Python's numbers have no width, so none suits one selection better than another.
  bool has_untyped_numbers = false;
};

Family family_of(std::vector<Kernel> variants);
/// The values of each `select` axis.
std::vector<std::vector<artifacts::AxisValue>> axes_of(const Family& family);
/// The position of the variant that fits, if any. It throws for a named value that the family
/// lacks.
std::optional<std::size_t> try_choose(const Family& family, const Request& request);
/// Says why none fits.
[[noreturn]] void fail_choice(const Family& family, const Request& request);
/// Throws that the call is ambiguous, unless both variants have the same `select` values.
void require_one_selection(const Family& family, std::size_t variant, std::size_t other);

}  // namespace kbuild::detail
