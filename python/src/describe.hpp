#pragma once

// What an operator must know of a kernel, as Python's values.

#include "call.hpp"

namespace kbuild::python {

/// For each parameter, the fields of a `kbuild._contracts.Input`.
nb::list inputs_of(const Callable& callable);
/// The contract's `grid_names`, and then its `block` and `requires` as expressions.
nb::tuple launch_rules_of(const Callable& callable);

}  // namespace kbuild::python
