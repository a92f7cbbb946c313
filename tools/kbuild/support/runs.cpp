#include "support/runs.hpp"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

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

std::vector<std::vector<std::size_t>> plan_runs(llvm::ArrayRef<Weighed> items, RunLimits limits) {
  const double largest = limits.largest;
  std::vector<Weighed> clans;
  std::vector<std::vector<std::size_t>> members;  // by clan
  std::map<std::string_view, std::size_t> by_kin;
  double budget = limits.free_runs;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const std::string& kin = items[i].kin;
    const std::size_t clan =
        kin.empty() ? clans.size() : by_kin.try_emplace(kin, clans.size()).first->second;
    if (clan == clans.size()) {
      clans.push_back({kin.empty() ? items[i].name : kin});
      members.emplace_back();
    }
    clans[clan].weight += items[i].weight;
    members[clan].push_back(i);
    budget += 3 * items[i].weight / largest;
  }
  const auto runs_within = [&](double limit) {
    std::vector<std::vector<std::size_t>> runs;
    std::size_t clan = 0;
    for (const std::size_t end : stable_runs(clans, limit)) {
      std::vector<std::size_t> together;
      for (; clan < end; ++clan) llvm::append_range(together, members[clan]);
      std::vector<Weighed> parts;
      parts.reserve(together.size());
      for (const std::size_t i : together) parts.push_back(items[i]);
      const std::size_t* begin = together.data();
      for (const std::size_t cut : stable_runs(parts, largest))
        runs.emplace_back(std::exchange(begin, together.data() + cut),
                          std::as_const(together).data() + cut);
    }
    return runs;
  };
  // The limit moves in doublings, so that an edit seldom moves it at all.
  for (auto halvings = static_cast<int>(std::log2(largest / limits.smallest)); halvings > 0;
       --halvings) {
    auto runs = runs_within(std::ldexp(largest, -halvings));
    if (static_cast<double>(runs.size()) <= budget) return runs;
  }
  return runs_within(largest);
}

}  // namespace kbuild::tool
