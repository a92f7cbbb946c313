#pragma once

#include "backend/users_names.hpp"
#include "package/reflect/reflect.hpp"

namespace kbuild::tool {

/// Has the compiler work out the constants, template parameters and sizes in each annotation's
/// contract. One that it cannot is left out, and so refused when the contract is parsed.
llvm::Error learn_constants(std::vector<FoundKernel>& kernels, Translation& translation,
                            UsersNames& users_names);

}  // namespace kbuild::tool
