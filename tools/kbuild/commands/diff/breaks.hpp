#pragma once

#include "artifacts/container.hpp"

namespace kbuild::tool {

/// The changes to a signature or a contract by which a call that was right may now be refused, or
/// mean something else. Where it cannot be shown that a rule has only become looser, it counts.
std::vector<std::string> breaking_changes(const artifacts::Container& before,
                                          const artifacts::Container& after);

}  // namespace kbuild::tool
