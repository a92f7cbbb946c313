#pragma once

#include <map>
#include <string>

#include "backend/compiler.hpp"
#include "engine/steps.hpp"
#include "source/slice/slicer.hpp"

namespace kbuild::tool::nvcc {

/// Words the lines of `--explain`. To say why a slice was compiled, it keeps a hash of each of the
/// user's declarations from one build to the next; nothing that is built depends on those.
class Explainer {
 public:
  Explainer(Steps& steps, const Job& job, const slice::Outline& outline);

  std::string describe(const std::string& title, const slice::Slice& slice, Origin origin) const;

 private:
  using Hashes = std::map<std::string, Hash>;  // of all the declarations of a name

  const slice::Outline& outline_;
  Hashes now_;
  std::optional<Hashes> before_;
};

}  // namespace kbuild::tool::nvcc
