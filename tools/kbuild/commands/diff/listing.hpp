#pragma once

#include "commands/diff/changes.hpp"

namespace kbuild::tool {

/// A unified diff of a kernel's instructions, by nvdisasm and diff. Its cubins must have been kept.
Expected<std::string> difference_in_code(const Change& change);

}  // namespace kbuild::tool
