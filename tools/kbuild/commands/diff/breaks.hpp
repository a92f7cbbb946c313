#pragma once

#include "artifacts/container.hpp"

namespace kbuild::tool {

/// The changes to a signature or a contract by which a call that was right may now be refused, or
/// mean something else. Where it cannot be shown that a rule has only become looser, it counts.
std::vector<std::string> breaking_changes(const artifacts::Container& before,
                                          const artifacts::Container& after);

/// "were (...), and are (...)" for two lists with commas. Long ones show only where they differ.
std::string lists_compared(std::string_view before, std::string_view after);

}  // namespace kbuild::tool
