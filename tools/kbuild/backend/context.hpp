#pragma once

#include "engine/scheduler.hpp"
#include "engine/snapshot.hpp"
#include "engine/steps.hpp"
#include "engine/workspace.hpp"
#include "source/scan/file_facts.hpp"
#include "toolchain/plan.hpp"

namespace kbuild::tool {

/// What the phases of one build work with. The driver owns it all.
struct Context {
  const Plan& plan;
  Steps& steps;
  Workspace& workspace;
  Snapshot& snapshot;
  FactsCache& facts;
  Scheduler& scheduler;
};

}  // namespace kbuild::tool
