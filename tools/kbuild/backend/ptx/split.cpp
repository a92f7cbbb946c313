#include "backend/ptx/split.hpp"

#include <llvm/ADT/IntEqClasses.h>

#include <map>
#include <numeric>
#include <set>

#include "backend/ptx/normalize.hpp"

namespace kbuild::tool::ptx {
namespace {

using Kind = Symbol::Kind;

std::string source_name(const std::string& symbol) {
  const artifacts::TermPtr entity = artifacts::parse_mangled_symbol(symbol);
  return entity ? canonical(*entity) : symbol;
}

std::vector<artifacts::Variable> variables(const Module& module,
                                           const std::vector<std::size_t>& kept) {
  std::vector<artifacts::Variable> list;
  for (const std::size_t index : kept) {
    const Symbol& symbol = module.symbols()[index];
    if (symbol.is_state())
      list.push_back({source_name(symbol.name), symbol.name, symbol.size, symbol.is_managed});
  }
  return list;
}

bool lacks_code(const Target& target) {
  return llvm::any_of(target.kernels, [&](std::optional<std::size_t> kernel) {
    return kernel && target.module->symbols()[*kernel].is_absent;
  });
}

/// Which kernels belong together, and which variables that no kernel names go with them.
class Grouping {
 public:
  explicit Grouping(const std::vector<Target>& targets)
      : targets_(targets),
        count_(static_cast<unsigned>(targets[0].kernels.size())),
        classes_(count_) {
    for (const Target& target : targets) join_by_use(target);
    adopt_unnamed_variables();
    classes_.compress();
    variables_.resize(classes_.getNumClasses());
    for (const auto& [name, kernel] : first_kernel_) variables_[classes_[kernel]].push_back(name);
  }

  std::vector<Unit> units() const {
    std::vector<Unit> units(classes_.getNumClasses());
    for (unsigned kernel = 0; kernel < count_; ++kernel)
      units[classes_[kernel]].kernels.push_back(kernel);
    for (unsigned index = 0; index < units.size(); ++index) {
      for (const Target& target : targets_)
        units[index].parts.push_back(part(index, units[index], target));
    }
    return units;
  }

 private:
  // No PTX name has a space.
  static constexpr std::string_view function_pointers = "function pointers";

  void join_on(std::string_view shared, unsigned kernel) {
    classes_.join(first_kernel_.emplace(shared, kernel).first->second, kernel);
  }

  void join_by_use(const Target& target) {
    const std::vector<Symbol>& symbols = target.module->symbols();
    for (const Symbol& symbol : symbols) {
      if (symbol.is_state()) state_.insert(symbol.name);
    }
    for (unsigned kernel = 0; kernel < count_; ++kernel) {
      if (!target.kernels[kernel]) continue;
      for (const std::size_t used : target.module->closure({*target.kernels[kernel]})) {
        if (state_.contains(symbols[used].name)) join_on(symbols[used].name, kernel);
        if (symbols[used].has_function_pointers) join_on(function_pointers, kernel);
      }
    }
  }

  /// The host may still read them, as it does a table of functions to pass to a kernel.
  void adopt_unnamed_variables() {
    const auto pointers = first_kernel_.find(function_pointers);
    // A kernel that --only has left without code may be the one that names them.
    if (pointers == first_kernel_.end() && llvm::any_of(targets_, lacks_code)) return;
    const unsigned home = pointers != first_kernel_.end() ? pointers->second : 0;
    const auto named = first_kernel_;
    for (const Target& target : targets_) {
      const std::vector<Symbol>& symbols = target.module->symbols();
      for (std::size_t index = 0; index < symbols.size(); ++index) {
        if (!state_.contains(symbols[index].name) || named.contains(symbols[index].name)) continue;
        // It may point to variables that kernels do name.
        for (const std::size_t used : target.module->closure({index})) {
          if (state_.contains(symbols[used].name)) join_on(symbols[used].name, home);
        }
      }
    }
  }

  std::optional<Unit::Part> part(unsigned index, const Unit& unit, const Target& target) const {
    const std::vector<Symbol>& symbols = target.module->symbols();
    std::vector<std::size_t> roots;
    for (const std::size_t kernel : unit.kernels) {
      if (target.kernels[kernel]) roots.push_back(*target.kernels[kernel]);
    }
    if (roots.empty()) return std::nullopt;
    for (const std::string_view name : variables_[index]) {
      if (const Symbol* variable = target.module->find(name))
        roots.push_back(static_cast<std::size_t>(variable - symbols.data()));
    }
    const std::vector<std::size_t> kept = target.module->closure(std::move(roots));
    return Unit::Part{renumbered(target.module->print(kept), *target.module),
                      variables(*target.module, kept), kept};
  }

  const std::vector<Target>& targets_;
  unsigned count_;
  llvm::IntEqClasses classes_;
  std::set<std::string_view> state_;
  std::map<std::string_view, unsigned> first_kernel_;
  std::vector<std::vector<std::string_view>> variables_;  // by unit
};

}  // namespace

std::vector<Unit> split(const std::vector<Target>& targets) {
  return targets[0].kernels.empty() ? std::vector<Unit>() : Grouping(targets).units();
}

Unit keep_whole(const std::vector<Target>& targets) {
  Unit unit;
  unit.kernels.resize(targets[0].kernels.size());
  std::iota(unit.kernels.begin(), unit.kernels.end(), 0);
  for (const Target& target : targets) {
    std::vector<std::size_t> all(target.module->symbols().size());
    std::iota(all.begin(), all.end(), 0);
    unit.parts.emplace_back(
        Unit::Part{target.module->print(all), variables(*target.module, all), all});
  }
  return unit;
}

}  // namespace kbuild::tool::ptx
