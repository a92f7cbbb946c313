#pragma once

#include "check/call.hpp"

namespace kbuild::detail {

inline constexpr unsigned max_portable_cluster = 8;

struct Geometry {
  unsigned grid[3];
  unsigned block[3];
  unsigned cluster[3];
  unsigned shared_bytes;
  bool has_cluster;

  bool is_empty() const { return grid[0] == 0 || grid[1] == 0 || grid[2] == 0; }
  unsigned threads() const { return block[0] * block[1] * block[2]; }
  unsigned cluster_blocks() const { return cluster[0] * cluster[1] * cluster[2]; }
};

/// Takes each part from the options, which may be null, or else the contract. Faults go to `call`.
Geometry resolve_geometry(Call& call, const LaunchOptions* options, const LaunchLimits& limits);

/// "4 x 2", without trailing ones.
std::string dimensions_text(const unsigned (&sizes)[3]);

}  // namespace kbuild::detail
