#pragma once

// Turns each KBUILD_FAMILY into ordinary annotations, one for each variant.

#include <map>
#include <string>
#include <vector>

#include "backend/compiler.hpp"
#include "package/reflect/reflect.hpp"

namespace kbuild::tool {

/// The families of one source, as one architecture sees them.
struct Expansion {
  struct Member {
    artifacts::Variant variant;
    /// Its family's file and line, and its own place there, which give `Variant::order`.
    std::tuple<std::string, unsigned, std::size_t> position;
  };

  /// Gives the variants' annotations what a KBUILD_KERNEL_AS cannot say.
  void mark(std::vector<FoundKernel>& kernels) const;

  std::string appendix;                   ///< empty where there is no family
  NameSet templates;                      ///< the kernels' unqualified names
  std::map<std::string, Member> members;  ///< by their annotations' names
  std::vector<Diagnostic> errors;
};

/// Asks the compiler what the axes' values are, and which combinations `where` allows.
/// `further_values` are those of `Plan`.
Expansion expand_families(const std::vector<FamilyRecord>& records, Translation& translation,
                          llvm::ArrayRef<std::string> further_values);

/// Sets each `Variant::order`, alike for all architectures.
void order_variants(std::vector<Expansion>& expansions);

}  // namespace kbuild::tool
