#pragma once

// Repeats an operator's eager call in PyTorch on other tensors, with nothing to work out. Two calls
// have the same key if they get the same outputs, need no copy, and can do without the dispatcher.

#include <nanobind/nanobind.h>

namespace kbuild::python {

void bind_shortcuts(nanobind::module_& module);

}  // namespace kbuild::python
