#pragma once

#include <cstdint>
#include <string>

namespace kbuild::tool {

/// Empty where it is not set.
std::string environment_variable(const char* name);

/// The bytes that new processes could use without swapping or passing a container's limit.
std::uint64_t available_memory();

/// One for each core, as far as the memory allows.
unsigned default_jobs(unsigned cores, std::uint64_t memory);

}  // namespace kbuild::tool
