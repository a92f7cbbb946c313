#pragma once

// Puts the contracts of `--contract` in the place of a source's own.

#include "package/family/expansion.hpp"
#include "toolchain/plan.hpp"

namespace kbuild::tool {

/// The contracts of one build, as one source sees them.
class GivenContracts {
 public:
  GivenContracts(const Plan& plan, const Source& source) : plan_(plan), source_(source) {}

  /// These two give the names of the contracts that they have used.
  std::vector<std::string> apply(std::vector<FamilyRecord>& families) const;
  /// A family's variants have had theirs already.
  std::vector<std::string> apply(std::vector<FoundKernel>& kernels) const;

 private:
  /// Sets the contract that has the earliest of `names`, and adds all that have any to `used`.
  bool apply(const std::vector<std::string>& names, Annotation& annotation,
             std::vector<std::string>& used) const;

  const Plan& plan_;
  const Source& source_;
};

}  // namespace kbuild::tool
