#include "launcher/modules.hpp"

#include <llvm/ADT/IntEqClasses.h>

#include <numeric>

#include "backend/assemble/batch.hpp"
#include "backend/ptx/normalize.hpp"

namespace kbuild::tool::launcher {
namespace {

using ptx::Symbol;

/// A larger table of the compiler's or the toolkit's is shared, and a smaller one copied.
constexpr std::uint64_t largest_copy = 2048;

std::string text_of(const ptx::Module& target, std::vector<std::size_t> roots) {
  return ptx::renumbered(target.print(target.closure(std::move(roots))), target);
}

/// Sorts the symbols that must exist just once into units, which are the same for every target.
/// Unit 0 has what belongs to no kernel.
class Units {
 public:
  Units(const std::vector<const ptx::Module*>& targets, const std::vector<std::string>& registered)
      : registered_(registered.begin(), registered.end()), classes_(1) {
    for (const ptx::Module* target : targets) join_by_use(*target);
    std::vector<bool> has_kernel(numbers_.size() + 1);
    for (const auto& [number, kernel] : kernels_) has_kernel[classes_.findLeader(number)] = true;
    std::vector<unsigned> strays;
    for (unsigned number = 1; number < has_kernel.size(); ++number) {
      if (!has_kernel[classes_.findLeader(number)]) strays.push_back(number);
    }
    for (const unsigned number : strays) classes_.join(0, number);
    classes_.compress();
  }

  unsigned count() const { return classes_.getNumClasses(); }
  /// Nothing for what is copied into each module that uses it.
  std::optional<unsigned> of(const std::string& name) const {
    const auto found = numbers_.find(name);
    return found == numbers_.end() ? std::nullopt : std::optional(classes_[found->second]);
  }
  /// By unit. That of unit 0 has no name.
  std::vector<const Symbol*> first_kernels() const {
    static const Symbol none;
    std::vector<const Symbol*> firsts(count());
    for (const auto& [number, kernel] : llvm::reverse(kernels_)) firsts[classes_[number]] = kernel;
    firsts[0] = &none;
    return firsts;
  }

 private:
  unsigned number_of(const Symbol& symbol) {
    const auto [known, is_new] = numbers_.try_emplace(symbol.name, numbers_.size() + 1);
    classes_.grow(known->second + 1);
    if (is_new && symbol.kind == Symbol::Kind::kernel)
      kernels_.emplace_back(known->second, &symbol);
    return known->second;
  }

  bool is_wanted(const Symbol& symbol) const {
    return symbol.kind == Symbol::Kind::kernel || symbol.is_state() ||
           registered_.contains(symbol.name);
  }

  void join_by_use(const ptx::Module& target) {
    const std::vector<Symbol>& symbols = target.symbols();
    for (std::size_t root = 0; root < symbols.size(); ++root) {
      if (!is_wanted(symbols[root])) continue;
      const unsigned number = number_of(symbols[root]);
      for (const std::size_t index : target.closure({root})) {
        const Symbol& used = symbols[index];
        if (is_wanted(used) || used.size > largest_copy) classes_.join(number, number_of(used));
        if (used.has_function_pointers || used.is_managed) classes_.join(0, number);
      }
    }
  }

  NameSet registered_;
  llvm::StringMap<unsigned> numbers_;
  llvm::IntEqClasses classes_;
  std::vector<std::pair<unsigned, const Symbol*>> kernels_;
};

}  // namespace

Expected<Modules> Modules::divide(const std::vector<const ptx::Module*>& targets,
                                  const std::vector<std::string>& registered) {
  const Units units(targets, registered);
  // By target, and then by unit.
  std::vector members(targets.size(), std::vector<std::vector<std::size_t>>(units.count()));
  std::vector<SizedKernel> sizes;
  for (const Symbol* kernel : units.first_kernels()) sizes.push_back({kernel, 0});
  for (std::size_t t = 0; t < targets.size(); ++t) {
    const std::vector<Symbol>& symbols = targets[t]->symbols();
    for (std::size_t i = 0; i < symbols.size(); ++i) {
      if (const auto unit = units.of(symbols[i].name)) members[t][*unit].push_back(i);
    }
    for (unsigned unit = 0; unit < units.count(); ++unit) {
      sizes[unit].bytes = std::max(sizes[unit].bytes,
                                   targets[t]->print(targets[t]->closure(members[t][unit])).size());
    }
  }

  std::vector<std::vector<std::size_t>> runs = plan_ptxas_runs(sizes);
  std::stable_partition(runs.begin(), runs.end(),
                        [](const auto& run) { return llvm::is_contained(run, 0U); });
  const auto lacks_strays = [](const auto& by_unit) { return by_unit[0].empty(); };
  if (runs.size() > 1 && runs[0].size() == 1 && llvm::all_of(members, lacks_strays))
    runs.erase(runs.begin());
  Modules modules;
  std::vector<std::uint32_t> module_of_unit(units.count());
  for (const std::vector<std::size_t>& run : runs) {
    for (const std::size_t unit : run)
      module_of_unit[unit] = static_cast<std::uint32_t>(modules.ptx.size());
    std::vector<std::string>& texts = modules.ptx.emplace_back();
    for (std::size_t t = 0; t < targets.size(); ++t) {
      std::vector<std::size_t> roots;
      for (const std::size_t unit : run) llvm::append_range(roots, members[t][unit]);
      texts.push_back(text_of(*targets[t], std::move(roots)));
    }
  }
  for (const std::string& name : registered) {
    const std::optional<unsigned> unit = units.of(name);
    if (!unit) return failure("its stubs register something that its device code lacks");
    modules.homes.push_back(module_of_unit[*unit]);
  }
  return modules;
}

Modules Modules::whole(const std::vector<const ptx::Module*>& targets) {
  Modules modules;
  modules.ptx.resize(1);
  for (const ptx::Module* target : targets) {
    std::vector<std::size_t> all(target->symbols().size());
    std::iota(all.begin(), all.end(), 0);
    modules.ptx[0].push_back(text_of(*target, std::move(all)));
  }
  return modules;
}

}  // namespace kbuild::tool::launcher
