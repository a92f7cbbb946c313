#pragma once

#include <cstdint>
#include <string>

namespace kbuild::tool {

/// Empty where it is not set.
std::string environment_variable(const char* name);

/// The bytes that new processes could use without swapping or passing a container's limit.
std::uint64_t available_memory();
/// The same, with what is in use.
std::uint64_t installed_memory();

/// What `-march=native` depends on.
std::string processor_features();

}  // namespace kbuild::tool
