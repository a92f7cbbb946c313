#pragma once

#include <set>
#include <string>
#include <vector>

#include "backend/compiler.hpp"
#include "backend/context.hpp"
#include "package/product.hpp"
#include "support/console.hpp"

namespace kbuild::tool {

struct Outcome {
  const Source* source = nullptr;
  Product product;
  Origin origin = Origin::run_here;
  std::string why_built;

  bool was_cached() const { return origin != Origin::run_here; }
};

/// The files that the outcomes came from, for a build system to watch.
struct Dependencies {
  std::set<std::string> files;
  bool are_settled = true;  ///< false if one changed under the build, or some are unknown
};

struct BuiltSources {
  std::vector<Outcome> outcomes;  ///< in the plan's order
  Dependencies dependencies;
};

/// How the sources of a plan, or of one of its subplans, are compiled.
struct Route {
  Context context;
  Compiler& compiler;
};

/// Brings every source's product up to date, from the cache or a compiler. It never fails as a
/// whole: each outcome tells its own. The routes are in the order of `Source::subplan`.
BuiltSources build_sources(std::span<const Route> routes, Console& console,
                           const std::vector<std::string>& appendices);

}  // namespace kbuild::tool
