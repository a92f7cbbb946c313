#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <string>
#include <vector>

namespace kbuild::tool {

struct Weighed {
  std::string name;
  /// Its work, as a multiple of what it costs to start a run.
  double weight = 0;
  /// The same for items that an edit most likely reaches together. Empty for one that has no kin.
  std::string kin;
};

/// Cuts a list into runs that weigh at most `limit`, or hold one item, and gives where each ends.
///
/// A run that is too heavy is cut in its middle third, before the name with the least hash, and so
/// on in its halves. A change of weight then moves no cut elsewhere, and a new item seldom does.
/// Filling runs from the front would let one edit move every later cut.
std::vector<std::size_t> stable_runs(llvm::ArrayRef<Weighed> items, double limit);

struct RunLimits {
  /// No run is cut that weighs less than the first, and each is that weighs more than the second.
  double smallest, largest;
  double free_runs;
};

/// Shares items out among runs of a compiler, and gives the positions of each run's items.
///
/// Small runs make an edit quick, and large ones a cold build. So runs are as small as a budget of
/// starts allows: `free_runs`, and three more for each `largest` of work. Kin are parted only where
/// they weigh more than `largest` together.
std::vector<std::vector<std::size_t>> plan_runs(llvm::ArrayRef<Weighed> items, RunLimits limits);

}  // namespace kbuild::tool
