#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <string>
#include <vector>

namespace kbuild::tool {

struct Weighed {
  std::string name;
  double weight = 0;
};

/// Cuts a list into runs that weigh at most `limit`, or hold one item, and gives where each ends.
///
/// A run that is too heavy is cut in its middle third, before the name with the least hash, and so
/// on in its halves. A change of weight then moves no cut elsewhere, and a new item seldom does.
/// Filling runs from the front would let one edit move every later cut.
std::vector<std::size_t> stable_runs(llvm::ArrayRef<Weighed> items, double limit);

}  // namespace kbuild::tool
