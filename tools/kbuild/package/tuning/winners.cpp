#include "package/tuning/winners.hpp"

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <set>

#include "artifacts/encoding.hpp"
#include "support/error.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Container;

/// The same text may mean another thing in another variant, whose constants differ.
std::string meaning_of(const artifacts::Expression& whole,
                       const artifacts::Expression::Node& node) {
  using Op = artifacts::Expression::Op;
  if (node.op == Op::constant) return ' ' + artifacts::integer_text(node.value);
  std::string text = cat('(', static_cast<int>(node.op));
  if (node.op <= Op::launch_fact) return cat(text, ' ', node.a, ')');
  text += meaning_of(whole, whole.nodes[node.a]);
  if (node.op >= Op::choose) text += meaning_of(whole, whole.nodes[node.b]);
  if (node.op == Op::choose) text += meaning_of(whole, whole.nodes[node.c]);
  return text + ')';
}

/// What a variant asks of a call's arguments.
std::set<std::string> demands_of(const artifacts::Contract& contract) {
  std::set<std::string> demands;
  const auto add = [&](const std::string& kind, const artifacts::Expression& expression) {
    demands.insert(kind + meaning_of(expression, expression.nodes.back()));
  };
  for (const artifacts::Expression& requirement : contract.requirements) {
    if (!requirement.params.empty()) add("requires", requirement);
  }
  for (std::size_t input = 0; input < contract.params.size() + contract.members.size(); ++input) {
    const artifacts::Contract::Rule& rule = contract.rule(input);
    if (rule.extent) add(cat("extent ", input), *rule.extent);
    if (rule.alignment) add(cat("aligned ", input), *rule.alignment);
  }
  return demands;
}

/// `rivals` can stand in for each other, and are in the order of the source.
void find_losers(const std::vector<const Container*>& rivals, std::set<std::string>& losers) {
  std::map<std::string, std::pair<std::uint64_t, const Container*>> fastest;
  std::set<const Container*> kept;
  for (const Container* rival : rivals) {
    const artifacts::Variant& variant = *rival->kernel->variant;
    if (variant.is_rejected) continue;
    // The first is the default, and one that was never measured has not lost.
    if (kept.empty() || variant.measurements.empty()) kept.insert(rival);
    for (const artifacts::Measurement& one : variant.measurements) {
      auto& best = fastest
                       .try_emplace(artifacts::encode(one.gpu, one.capability, one.shape),
                                    UINT64_MAX, nullptr)
                       .first->second;
      if (one.nanoseconds < best.first) best = {one.nanoseconds, rival};
    }
  }
  for (const auto& [shape, best] : fastest) kept.insert(best.second);
  // Where all are wrong, one stays so that the loader can say so.
  if (kept.empty()) kept.insert(rivals.front());
  for (const Container* rival : rivals) {
    if (kept.contains(rival)) continue;
    const std::set<std::string> demands = demands_of(rival->contract);
    const auto takes_its_calls = [&](const Container* other) {
      return std::ranges::includes(demands, demands_of(other->contract));
    };
    if (rival->kernel->variant->is_rejected || llvm::any_of(kept, takes_its_calls)) {
      losers.insert(rival->kernel->name);
    } else {
      kept.insert(rival);
    }
  }
}

}  // namespace

void keep_only_winners(std::vector<Container>& all) {
  std::map<std::string, std::vector<const Container*>> contests;
  for (const Container& artifact : all) {
    const artifacts::KernelInfo& kernel = *artifact.kernel;
    if (!kernel.variant) continue;
    const std::string archs =
        join(kernel.entries, " ", [](const artifacts::Entry& entry) { return entry.arch.name(); });
    contests[cat(kernel.variant->family, ' ', kernel.variant->selection(), ' ', archs)].push_back(
        &artifact);
  }
  std::set<std::string> losers;
  for (auto& [subject, rivals] : contests) {
    std::ranges::sort(rivals, {}, [](const Container* one) { return one->kernel->variant->order; });
    find_losers(rivals, losers);
  }
  std::erase_if(all, [&](const Container& one) { return losers.contains(one.kernel->name); });
}

}  // namespace kbuild::tool
