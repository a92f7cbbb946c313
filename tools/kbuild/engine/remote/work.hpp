#pragma once

// A program's run as another machine sees it, and back.

#include "engine/program_run.hpp"
#include "engine/remote/protocol.hpp"

namespace kbuild::tool::remote {

/// The toolkit's files have no digests yet.
Work work_of(const ProgramRun& run);

/// The files that `Work::outputs` names, of a run that succeeded.
std::vector<std::string> outputs_of(const ProgramOutput& output);
ProgramOutput output_from(std::vector<std::string> outputs);

}  // namespace kbuild::tool::remote
