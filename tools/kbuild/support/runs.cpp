#include "support/runs.hpp"

#include <algorithm>

#include "artifacts/hash.hpp"

namespace kbuild::tool {

std::vector<std::size_t> stable_runs(llvm::ArrayRef<Weighed> items, double limit) {
  std::vector<artifacts::Hash> ranks;
  std::vector<double> weight_before{0};
  for (const Weighed& item : items) {
    ranks.push_back(artifacts::Hash::of(item.name));
    weight_before.push_back(weight_before.back() + item.weight);
  }
  std::vector<std::size_t> ends;
  std::vector<std::size_t> pending(items.empty() ? 0 : 1, items.size());
  while (!pending.empty()) {
    const std::size_t begin = ends.empty() ? 0 : ends.back();
    const std::size_t end = pending.back();
    if (end - begin == 1 || weight_before[end] - weight_before[begin] <= limit) {
      ends.push_back(end);
      pending.pop_back();
    } else {
      const std::size_t margin = (end - begin - 1) / 3;
      const artifacts::Hash* least =
          std::min_element(&ranks[begin + 1 + margin], ranks.data() + end - margin);
      pending.push_back(static_cast<std::size_t>(least - ranks.data()));
    }
  }
  return ends;
}

}  // namespace kbuild::tool
