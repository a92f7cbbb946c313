#pragma once

// Launches from inside a program that XLA runs, on its stream and its threads, with no Python.
//
// While JAX traces, the call is read and checked as any other, on stand-ins for its arrays. That
// reading is kept under a name, which goes into the program. Each run then only puts the real
// addresses in the place of the stand-ins', and launches.

#include <nanobind/nanobind.h>

namespace kbuild::python {

void bind_xla(nanobind::module_& module);

}  // namespace kbuild::python
