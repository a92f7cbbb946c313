#pragma once

// All that the kbuild command may use of the loader beyond its public headers. It is linked with
// the same release, so none of this is promised to anyone else.

// IWYU pragma: begin_exports
#include "access.hpp"                 // to check arguments that are only described
#include "check/numbers.hpp"          // to convert text as a launch converts values
#include "check/signature_state.hpp"  // to read a contract
#include "check/tensor_layout.hpp"    // to know a tensor map's parameter
#include "family/family_state.hpp"    // to see what a family would choose
#include "invoke/guarded_run.hpp"     // to try many variants on one set of buffers
#include "invoke/plan.hpp"            // to size buffers before making their data
#include "invoke/shape.hpp"           // to show a launch without making it
#include "load/explain.hpp"           // to word a missing kernel as the loader does
#include "load/place.hpp"             // to read folders and packs alike
#include "load/resolve.hpp"           // to find a kernel's file
#include "runtime/context.hpp"        // for the size of L2
#include "runtime/driver.hpp"         // for the driver's version
// IWYU pragma: end_exports
