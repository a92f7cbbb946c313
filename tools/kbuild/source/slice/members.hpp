#pragma once

#include "source/slice/declaration.hpp"

namespace kbuild::tool::slice {

/// Notes in a class's declaration what a member adds to it: bodies, friends and conversions.
/// `is_generic` is for a class that is a template, or inside one.
void add_member(const Tokens& tokens, const Declaration& member, bool is_generic,
                Declaration& owner);

}  // namespace kbuild::tool::slice
