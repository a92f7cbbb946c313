#pragma once

#include <string>
#include <vector>

#include "package/source_builder.hpp"

namespace kbuild::tool {

/// Shows the diagnostics and a summary, and gives whether all succeeded.
bool report(const Context& context, Console& console, const std::vector<Outcome>& outcomes,
            bool explains);

/// What the loader shows in place of a failed source's kernels.
std::string failure_report(const Context& context, const Outcome& outcome,
                           const std::string& rebuild_command);

}  // namespace kbuild::tool
