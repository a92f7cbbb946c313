#pragma once

// Terms as text other than their canonical type: as C++, and as part of a kernel's name.

#include <span>
#include <string>

#include "artifacts/mangled.hpp"

namespace kbuild::tool {

/// C++ that names a term from the global scope, with `?` for what has no name. Unlike the
/// canonical type it tells `long` from `long long`. An entity gives its name.
std::string cpp_spelling(const artifacts::Term& term);
std::string cpp_spelling(std::span<const artifacts::TermPtr> terms);

/// `ns::sum<float, 256>` is `ns::sum_f32_256`.
std::string readable_name(const artifacts::Term& name);
/// `(int, const float*)` is `_i32_const_f32_ptr`.
std::string overload_suffix(std::span<const artifacts::TermPtr> params);

/// The name that an annotation gives, with only what a kernel's name may hold.
std::string given_name(std::string_view text);

/// Cuts a long name, and ends it in a hash of the whole.
std::string shortened(const std::string& name);

}  // namespace kbuild::tool
