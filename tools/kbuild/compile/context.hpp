#pragma once

#include "cache/snapshot.hpp"
#include "cache/steps.hpp"
#include "compile/workspace.hpp"
#include "plan/plan.hpp"
#include "scan/file_facts.hpp"
#include "support/scheduler.hpp"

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
