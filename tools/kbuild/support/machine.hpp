#pragma once

#include <cstdint>
#include <string>

namespace kbuild::tool {

/// Empty where it is not set.
std::string environment_variable(const char* name);

/// The bytes that new processes could use without swapping or passing a container's limit.
std::uint64_t available_memory();

}  // namespace kbuild::tool
