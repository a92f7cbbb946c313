#pragma once

// What a contract's grid tells about a variant's time at a shape that was never measured.

#include <cmath>

#include "check/signature_state.hpp"

namespace kbuild::detail {

/// Whether both grids grow with the same inputs, and without a cap. Only then does a block's work
/// change alike in both from one shape to another.
bool grow_alike(const SignatureState& one, const SignatureState& other);

/// The blocks of a launch with these integers. 0 where they do not tell.
float blocks_at(const SignatureState& signature, const std::vector<artifacts::Constant>& shape);

/// The logarithm of a launch's time, but for a factor. The busiest multiprocessor sets the time.
/// Its first block counts twice, as later ones hide each other's latency.
inline float logarithm_of_load(float blocks, int multiprocessors) {
  return std::log2(1 + std::ceil(blocks / static_cast<float>(multiprocessors)));
}

}  // namespace kbuild::detail
