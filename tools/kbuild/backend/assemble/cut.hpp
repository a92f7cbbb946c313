#pragma once

#include <map>
#include <string>
#include <string_view>

#include "support/names.hpp"

namespace kbuild::tool {

/// Cuts a cubin of kernels that share no state into one for each, by symbol. Each has the sections,
/// symbols and attributes that ptxas gives the kernel alone; only unused names are left out.
///
/// `.nv.compat`, which names the newest class of instructions in use, stays that of the whole
/// cubin, as it would under nvcc.
///
/// `literals` has, by kernel, the variables that it uses, such as the texts of its assertions. The
/// others are left out, though their places in the table of addresses stay.
///
/// NVIDIA does not document cubins, so this goes by lists of what is known to be safe to move. A
/// kernel with anything else is left out, and all are if that belongs to no one kernel.
std::map<std::string, std::string> cut_kernels(std::string_view cubin,
                                               const std::map<std::string, NameSet>& literals);

}  // namespace kbuild::tool
