#pragma once

// What an operator must know of a kernel, and of a call, as Python's values.

#include "call.hpp"

namespace kbuild::python {

/// For each parameter, the fields of a `kbuild._contracts.Input`.
nb::list inputs_of(const Callable& callable);
/// The contract's `grid_names`, and then its `block` and `requires` as expressions.
nb::tuple launch_rules_of(const Callable& callable);

/// Equal for two calls that an operator serves in the same way: with the same outputs, no copy,
/// and without PyTorch's dispatcher. `None` where the dispatcher must see the call, or an argument
/// is unusual. The integers whose positions or keywords are in `free` do not count.
nb::object key_of_call(const nb::tuple& args, const nb::dict& kwargs, nb::handle free);

}  // namespace kbuild::python
