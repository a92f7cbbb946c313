#pragma once

// A rough model of the compiler, in seconds, by which kernels are put into groups. It must stay a
// function of the text alone.

#include <string>

#include "source/slice/reach.hpp"

namespace kbuild::tool::slice {

/// To start the compiler, and have it read a slice.
double overhead_of(const Reach& reach);

/// To generate the code of these entries, and of the user's functions that they may call by name.
/// `device_bodies` tells which bodies may be device code.
double work_of(llvm::ArrayRef<EntryId> entries, Links& links, const llvm::BitVector& device_bodies);

/// What the kernels of one macro have in common; empty for a kernel that no macro wrote. A macro
/// gives its kernels one line each, and the same names for their parameters.
std::string stamp_of(const Entry& kernel, const Tokens& tokens);

}  // namespace kbuild::tool::slice
