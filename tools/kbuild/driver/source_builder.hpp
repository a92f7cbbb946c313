#pragma once

#include <set>
#include <string>
#include <vector>

#include "driver/product.hpp"
#include "compile/nvcc.hpp"
#include "compile/nvrtc.hpp"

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

/// Brings every source's product up to date, from the cache or a compiler. It never fails as a
/// whole: each outcome tells its own.
std::vector<Outcome> build_sources(Session& session, const std::vector<std::string>& appendices,
                                   Dependencies& dependencies);

}  // namespace kbuild::tool
