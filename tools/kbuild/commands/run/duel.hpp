#pragma once

// Times two builds of a kernel against each other.
//
// One timing of a graph differs from the next by noise, but also by where the code and the graph
// happen to lie, which more timings of that graph do not average out. So there are several *bouts*.
// Each loads both builds afresh and times them in turns, and the uncertainty is that between bouts.

#include <algorithm>
#include <cmath>
#include <functional>

#include "kbuild/kbuild.hpp"

namespace kbuild::tool {

/// One build, freshly loaded. Both functions only queue work.
struct Contender {
  std::function<void()> restore;  ///< puts the inputs back; it is not timed
  std::function<void()> launch;
};

struct Duel {
  /// Under 1%, even a certain difference is mostly chance in the code's layout.
  bool differs() const { return std::abs(ratio - 1) > std::max(uncertainty, 0.01); }

  double ratio = 1;        ///< of its own time to the other's
  double uncertainty = 0;  ///< half of the 99.9% interval
  double own_microseconds = 0, other_microseconds = 0;
};

Duel duel(StreamView stream, const std::function<Contender()>& own,
          const std::function<Contender()>& other);

}  // namespace kbuild::tool
