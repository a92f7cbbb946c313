#pragma once

// Host code matters only for the kernel templates and device variable templates that it
// instantiates. nvcc emits each one that any code outside a template mentions, called or not.

#include <llvm/ADT/BitVector.h>

#include <vector>

#include "source/slice/outline.hpp"

namespace kbuild::tool::slice {

/// The code through which a source may instantiate such templates of the user's.
struct Instantiators {
  /// Where the chains start: the entries among them that are not templates.
  std::vector<EntryId> roots;
  /// By number, the function bodies that the chains may pass through.
  llvm::BitVector bodies;
};

Instantiators find_instantiators(const Outline& outline);

}  // namespace kbuild::tool::slice
