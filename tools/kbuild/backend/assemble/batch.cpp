#include "backend/assemble/batch.hpp"

#include <map>

#include "backend/assemble/cut.hpp"
#include "backend/ptx/normalize.hpp"
#include "support/runs.hpp"

namespace kbuild::tool {
namespace {

using Kind = ptx::Symbol::Kind;
using Unit = ptx::Unit::Part;

/// In bytes of PTX, about what ptxas could assemble in the time that it takes to start.
constexpr double weight_of_start = 10'000;
/// In starts.
constexpr RunLimits batch_limits{.smallest = 4, .largest = 20, .free_runs = 3};
constexpr double weight_of_kernel = 600;
constexpr std::uint64_t largest_literal = 2048;
/// From here on, a cubin has two tables of its literals, which share their bytes and are not cut.
constexpr unsigned first_capability_with_twins = 100;
/// Its reserved shared memory has contents, which depend on all of the cubin.
constexpr unsigned uncuttable_capability = 110;

/// Units for one run of ptxas.
struct Batch {
  std::vector<std::size_t> units;
  double weight = 0;
  bool is_cut = false;
};

/// The same for the instances of a template, and for the `extern "C"` kernels that a macro writes.
std::string kin_of(const ptx::Symbol& kernel) {
  return kernel.name.starts_with("_Z") ? artifacts::symbol_stem(kernel.name)
                                       : cat(kernel.params.size());
}

class Assembler {
 public:
  Assembler(const Context& context, const ptx::Module& module,
            const std::vector<const Unit*>& units, artifacts::Arch arch, const std::string& subject)
      : context_(context), module_(module), units_(units), arch_(arch), subject_(subject) {}

  Expected<std::vector<Assembly>> run() {
    const std::vector<Batch> batches = plan_batches();
    auto results = KBUILD_TRY(context_.scheduler.map<std::vector<Assembly>>(
        batches.size(), [&](std::size_t i) { return assemble_batch(batches[i]); },
        [&](std::size_t i) { return batches[i].weight; }));
    std::vector<Assembly> assemblies(units_.size());
    for (std::size_t b = 0; b < batches.size(); ++b) {
      for (std::size_t i = 0; i < results[b].size(); ++i)
        assemblies[batches[b].units[i]] = std::move(results[b][i]);
    }
    return assemblies;
  }

 private:
  std::size_t count(const Unit& unit, Kind kind) const {
    return static_cast<std::size_t>(llvm::count_if(
        unit.symbols, [&](std::size_t i) { return module_.symbols()[i].kind == kind; }));
  }

  bool has_literals_or_calls(const Unit& unit) const {
    return count(unit, Kind::variable) + count(unit, Kind::function) > 0;
  }

  /// A kernel that has only literals, and calls only the driver, shares no state with any other.
  bool can_be_cut(const Unit& unit) const {
    const auto can_be_copied = [&](std::size_t i) {
      const ptx::Symbol& symbol = module_.symbols()[i];
      if (symbol.kind == Kind::function) return !symbol.is_defined;
      return symbol.kind != Kind::variable ||
             (symbol.is_toolkits && !symbol.initializer.empty() && symbol.size <= largest_literal);
    };
    const Flags& flags = context_.plan.flags;
    if (arch_.capability >= first_capability_with_twins && has_literals_or_calls(unit))
      return false;
    return arch_.capability != uncuttable_capability && !flags.keeps_whole() &&
           !flags.records_paths() && count(unit, Kind::kernel) == 1 &&
           llvm::all_of(unit.symbols, can_be_copied);
  }

  const ptx::Symbol& kernel_of(const Unit& unit) const {
    const auto is_kernel = [&](std::size_t i) { return module_.symbols()[i].kind == Kind::kernel; };
    return module_.symbols()[*llvm::find_if(unit.symbols, is_kernel)];
  }

  /// By the text alone, as slices are grouped.
  std::vector<Batch> plan_batches() const {
    std::vector<Batch> batches;
    // One kernel that uses dynamic shared memory changes the sections of all, and so does one
    // that has literals or calls.
    std::map<std::pair<bool, bool>, std::vector<std::size_t>> lists;
    for (std::size_t i = 0; i < units_.size(); ++i) {
      if (can_be_cut(*units_[i])) {
        const Unit& unit = *units_[i];
        lists[{count(unit, Kind::dynamic_shared) > 0, has_literals_or_calls(unit)}].push_back(i);
      } else {
        batches.push_back({{i}, static_cast<double>(units_[i]->text.size())});
      }
    }
    for (const auto& [likeness, list] : lists) {
      std::vector<SizedKernel> kernels;
      kernels.reserve(list.size());
      for (const std::size_t i : list)
        kernels.push_back({&kernel_of(*units_[i]), units_[i]->text.size()});
      for (const std::vector<std::size_t>& run : plan_ptxas_runs(kernels)) {
        Batch& batch = batches.emplace_back(Batch{.is_cut = true});
        for (const std::size_t i : run) {
          batch.units.push_back(list[i]);
          batch.weight += weight_of_kernel + static_cast<double>(kernels[i].bytes);
        }
      }
    }
    return batches;
  }

  /// The cubins that can be cut from the assembly of `text`, whose names are that text's own.
  Expected<std::map<std::string, std::string>> cut(const Assembly& assembly,
                                                   const std::string& text,
                                                   const Unit& any_unit) const {
    std::map<std::string, NameSet> literals;
    if (has_literals_or_calls(any_unit)) {
      const ptx::Module module = KBUILD_TRY(ptx::Module::parse(text));
      const std::vector<ptx::Symbol>& symbols = module.symbols();
      for (std::size_t i = 0; i < symbols.size(); ++i) {
        if (symbols[i].kind != Kind::kernel) continue;
        for (const std::size_t used : module.closure({i}))
          literals[symbols[i].name].insert(symbols[used].name);
      }
    }
    return cut_kernels(assembly.cubin, literals);
  }

  Expected<Assembly> assemble_alone(const Unit& unit, bool is_cut) const {
    Assembly assembly = KBUILD_TRY(assemble(context_, unit.text, arch_, subject_));
    if (!is_cut) return assembly;
    // So that its bytes do not depend on whether it had neighbours.
    if (auto cubins = KBUILD_TRY(cut(assembly, unit.text, unit)); cubins.size() == 1)
      assembly.cubin = std::move(cubins.begin()->second);
    return assembly;
  }

  Expected<std::vector<Assembly>> assemble_batch(const Batch& batch) const {
    Assembly together;
    std::map<std::string, std::string> cubins;
    if (batch.units.size() > 1) {
      std::vector<std::size_t> symbols;
      for (const std::size_t i : batch.units) llvm::append_range(symbols, units_[i]->symbols);
      const std::string text = ptx::renumbered(module_.print(symbols), module_);
      together = KBUILD_TRY(assemble(context_, text, arch_, subject_));
      cubins = KBUILD_TRY(cut(together, text, *units_[batch.units[0]]));
    }
    std::vector<Assembly> assemblies;
    for (const std::size_t i : batch.units) {
      const auto cubin = cubins.empty() ? cubins.end() : cubins.find(kernel_of(*units_[i]).name);
      if (cubin == cubins.end()) {
        assemblies.push_back(KBUILD_TRY(assemble_alone(*units_[i], batch.is_cut)));
      } else {
        assemblies.push_back({std::move(cubin->second),
                              {{cubin->first, together.resources_of(cubin->first)}},
                              std::exchange(together.messages, {})});
      }
    }
    return assemblies;
  }

  const Context& context_;
  const ptx::Module& module_;
  const std::vector<const Unit*>& units_;
  artifacts::Arch arch_;
  const std::string& subject_;
};

}  // namespace

std::vector<std::vector<std::size_t>> plan_ptxas_runs(llvm::ArrayRef<SizedKernel> kernels) {
  std::vector<Weighed> weights;
  weights.reserve(kernels.size());
  for (const auto& [symbol, bytes] : kernels) {
    weights.push_back({symbol->name,
                       (weight_of_kernel + static_cast<double>(bytes)) / weight_of_start,
                       kin_of(*symbol)});
  }
  return plan_runs(weights, batch_limits);
}

Expected<std::vector<Assembly>> assemble_units(const Context& context, const ptx::Module& module,
                                               const std::vector<const Unit*>& units,
                                               artifacts::Arch arch, const std::string& subject) {
  return Assembler(context, module, units, arch, subject).run();
}

}  // namespace kbuild::tool
