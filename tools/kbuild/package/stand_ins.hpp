#pragma once

#include "backend/context.hpp"

namespace kbuild::tool {

/// A source that holds kernels and their launches includes the typed header that is made from it.
/// Each such source gets a subplan of the plan, with a stand-in for that header whose functions
/// take anything. It has C++20 unless the flags say otherwise, as the loader's headers need that.
/// `plan` is the context's.
void give_stand_ins(const Context& context, Plan& plan);

}  // namespace kbuild::tool
