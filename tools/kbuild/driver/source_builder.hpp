#pragma once

#include <set>
#include <string>
#include <vector>

#include "compile/compiler.hpp"
#include "compile/context.hpp"
#include "driver/product.hpp"
#include "support/console.hpp"

namespace kbuild::tool {

struct Outcome {
  const Source* source = nullptr;
  Product product;
  bool was_cached = false;
  std::string why_built;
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

/// Brings every source's product up to date, from the cache or a compiler. It never fails as a
/// whole: each outcome tells its own.
BuiltSources build_sources(const Context& context, Compiler& compiler, Console& console,
                           const std::vector<std::string>& appendices);

}  // namespace kbuild::tool
