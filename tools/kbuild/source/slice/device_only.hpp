#pragma once

#include <vector>

#include "artifacts/hash.hpp"
#include "source/slice/outline.hpp"

namespace kbuild::tool::slice {

/// The bodies of a text that no host code can run or depend on: those of kernels, and of plain
/// functions that are for the device alone. In doubt, a body is not among them.
struct DeviceOnlyBodies {
  explicit DeviceOnlyBodies(const Outline& outline);

  std::vector<EntryId> entries;
  std::vector<artifacts::Hash> hashes;  ///< of each one's body
  /// Of all other text, with its paths and line numbers.
  artifacts::Hash rest;
};

}  // namespace kbuild::tool::slice
