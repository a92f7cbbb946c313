#pragma once

#include "launcher/work.hpp"

namespace kbuild::tool::launcher {

/// Runs the stage of the host compiler, unless the cache has an object for the same text. Paths and
/// line numbers count only where the object or a message could show them.
Expected<Outcome> compile_host(Work& work, const Files& files);

/// Adds the host compiler's programs and what they read from the machine.
Key& add_host_compiler(Key& key, const Work& work);

}  // namespace kbuild::tool::launcher
