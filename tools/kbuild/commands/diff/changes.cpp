#include "commands/diff/changes.hpp"

#include <llvm/ADT/STLExtras.h>

#include <map>

#include "artifacts/encoding.hpp"
#include "artifacts/names.hpp"
#include "commands/diff/breaks.hpp"

namespace kbuild::tool {
namespace {

using Figure = std::optional<std::uint64_t>;
using Kernels = std::vector<const BuiltKernel*>;

// For a kernel whose contract and launch bounds name none.
constexpr std::uint64_t usual_block = 256;

template <std::uint64_t CodeFigures::*Member>
Figure figure_of(const BuiltKernel& kernel) {
  if (kernel.arch.is_ptx() && Member != &CodeFigures::size) return std::nullopt;
  return kernel.code.figures.*Member;
}

Figure occupancy(const BuiltKernel& kernel) {
  if (kernel.arch.is_ptx()) return std::nullopt;
  const auto value_of = [](const artifacts::Expression& size) {
    return size.is_constant() ? static_cast<std::uint64_t>(size.nodes.back().value) : 0;
  };
  std::uint64_t threads = 0;
  std::uint64_t shared = kernel.code.figures.shared;
  if (kernel.artifact) {
    const artifacts::Contract& contract = kernel.artifact->contract;
    threads = contract.block.empty() ? 0 : 1;
    for (const artifacts::Expression& size : contract.block) threads *= value_of(size);
    if (contract.shared) shared += value_of(*contract.shared);
  }
  if (threads == 0) threads = kernel.code.max_threads != 0 ? kernel.code.max_threads : usual_block;
  return occupancy_of(kernel.arch.capability, kernel.code.figures.registers, shared, threads);
}

std::string contract_of(const BuiltKernel& kernel) {
  const artifacts::KernelInfo& info = kernel.artifact->kernel.value();
  return artifacts::encode(info.contract, info.constants);
}

bool has_same_code(const BuiltKernel* one, const BuiltKernel* other) {
  return one->code.hash == other->code.hash && one->code.figures == other->code.figures &&
         one->code.max_threads == other->code.max_threads && one->parameters == other->parameters &&
         one->code.parameter_sizes == other->code.parameter_sizes;
}

/// Two builds of artifacts go by kbuild's names, and without the package if each has just one.
class Naming {
 public:
  Naming(const std::vector<BuiltKernel>& before, const std::vector<BuiltKernel>& after) {
    for (const auto* side : {&before, &after}) {
      for (const BuiltKernel& kernel : *side) {
        has_artifacts_ = has_artifacts_ && kernel.artifact;
        has_one_package_ =
            has_one_package_ && has_artifacts_ && package_of(kernel) == package_of(side->front());
      }
    }
  }

  bool has_artifacts() const { return has_artifacts_; }
  std::string operator()(const BuiltKernel& kernel) const {
    if (!has_artifacts_) return kernel.name;
    return kernel.artifact->kernel.value().name.substr(
        has_one_package_ ? package_of(kernel).size() + 2 : 0);
  }

 private:
  static std::string_view package_of(const BuiltKernel& kernel) {
    return artifacts::package_of(kernel.artifact->kernel.value().name);
  }

  bool has_artifacts_ = true;
  bool has_one_package_ = true;
};

/// Takes out each pair that `match` accepts.
void take_pairs(Kernels& before, Kernels& after,
                llvm::function_ref<bool(const BuiltKernel*, const BuiltKernel*)> match,
                std::vector<std::pair<const BuiltKernel*, const BuiltKernel*>>& pairs) {
  std::erase_if(before, [&](const BuiltKernel* old) {
    const auto partner =
        llvm::find_if(after, [&](const BuiltKernel* one) { return match(old, one); });
    if (partner == after.end()) return false;
    pairs.emplace_back(old, *partner);
    after.erase(partner);
    return true;
  });
}

/// Overloads, and static kernels of several files, have one name.
std::vector<std::pair<const BuiltKernel*, const BuiltKernel*>> paired(Kernels before,
                                                                      Kernels after) {
  std::vector<std::pair<const BuiltKernel*, const BuiltKernel*>> pairs;
  take_pairs(before, after, has_same_code, pairs);
  take_pairs(
      before, after,
      [](const auto* one, const auto* other) { return one->parameters == other->parameters; },
      pairs);
  take_pairs(
      before, after, [](const auto*, const auto*) { return true; }, pairs);
  for (const BuiltKernel* gone : before) pairs.emplace_back(gone, nullptr);
  for (const BuiltKernel* added : after) pairs.emplace_back(nullptr, added);
  return pairs;
}

void find_breaks(Change& change, bool has_artifacts) {
  if (change.after == nullptr) return change.breaks.emplace_back("it is gone"), void();
  if (change.before == nullptr) return;
  const BuiltKernel& old = *change.before;
  const BuiltKernel& now = *change.after;
  if (has_artifacts) {
    change.breaks = breaking_changes(*old.artifact, *now.artifact);
    change.has_other_contract = contract_of(old) != contract_of(now);
  } else if (old.parameters != now.parameters) {
    change.breaks = {"its parameters " + lists_compared(old.parameters, now.parameters)};
  } else if (old.code.parameter_sizes != now.code.parameter_sizes) {
    change.breaks = {
        "its parameters' sizes " +
        lists_compared(join(old.code.parameter_sizes, ", "), join(now.code.parameter_sizes, ", "))};
  }
}

}  // namespace

const std::array<Measure, 6> measures{{
    {"spills", figure_of<&CodeFigures::spills>},
    {"occupancy", occupancy, true},
    {"stack", figure_of<&CodeFigures::stack>},
    {"registers", figure_of<&CodeFigures::registers>},
    {"shared", figure_of<&CodeFigures::shared>},
    {"size", figure_of<&CodeFigures::size>},
}};

std::int64_t Change::loss_in(const Measure& measure) const {
  if (after == nullptr || (before == nullptr && measure.name != "spills")) return 0;
  const auto growth = static_cast<std::int64_t>(
      measure.of(*after).value_or(0) - (before != nullptr ? measure.of(*before).value_or(0) : 0));
  return measure.is_more_better ? -growth : growth;
}

Changes Changes::between(const std::vector<BuiltKernel>& before,
                         const std::vector<BuiltKernel>& after) {
  const Naming name_of(before, after);
  std::map<std::pair<std::string, artifacts::Arch>, std::array<Kernels, 2>> by_name;
  for (const auto* side : {&before, &after}) {
    for (const BuiltKernel& kernel : *side) {
      // A template's instance is in each object that uses it, and again in their library.
      Kernels& alike = by_name[{name_of(kernel), kernel.arch}].at(side == &before ? 0 : 1);
      if (llvm::none_of(alike,
                        [&](const BuiltKernel* other) { return has_same_code(&kernel, other); }))
        alike.push_back(&kernel);
    }
  }
  Changes changes;
  for (const auto& [key, sides] : by_name) {
    for (const auto& [old, now] : paired(sides[0], sides[1])) {
      Change change{key.first, key.second, old, now};
      find_breaks(change, name_of.has_artifacts());
      const bool is_same = old != nullptr && now != nullptr && has_same_code(old, now) &&
                           change.breaks.empty() && !change.has_other_contract;
      is_same ? void(++changes.unchanged) : changes.worst_first.push_back(std::move(change));
    }
  }
  // Any loss comes before any gain.
  std::vector<std::pair<std::vector<std::int64_t>, Change>> ranked;
  for (Change& change : changes.worst_first) {
    std::vector<std::int64_t> rank{change.after != nullptr && !change.breaks.empty()};
    for (const Measure& measure : measures)
      rank.push_back(std::max<std::int64_t>(change.loss_in(measure), 0));
    rank.insert(rank.begin() + 3, change.after == nullptr);
    ranked.emplace_back(std::move(rank), std::move(change));
  }
  llvm::stable_sort(ranked,
                    [](const auto& one, const auto& other) { return one.first > other.first; });
  changes.worst_first.clear();
  for (auto& [rank, change] : ranked) changes.worst_first.push_back(std::move(change));
  return changes;
}

}  // namespace kbuild::tool
