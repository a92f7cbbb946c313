#include "ptx/split.hpp"

#include <llvm/ADT/IntEqClasses.h>

#include <array>
#include <numeric>
#include <set>

#include "ptx/normalize.hpp"

namespace kbuild::tool::ptx {
namespace {

using Kind = Symbol::Kind;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return llvm::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

std::string source_name(const std::string& symbol) {
  const artifacts::TermPtr entity = artifacts::parse_mangled_symbol(symbol);
  return entity ? canonical(*entity) : symbol;
}

/// PTX does not mark constants, so every variable of the user's counts as state. The compiler's
/// literals and the toolkit's tables are copied into each unit that uses them.
bool is_state(const Symbol& symbol) {
  if (symbol.kind != Kind::variable || !symbol.is_defined || belongs_to_toolkit(symbol.name))
    return false;
  return !starts_with_any(source_name(symbol.name),
                          {"$", "__unnamed_", "__cudart_", "__const_", "__const$", "__nv_", "__cr_",
                           "precalc_xorwow_", "mrg32k3aM"});
}

std::vector<artifacts::Variable> variables(const Module& module,
                                           const std::vector<std::size_t>& kept) {
  std::vector<artifacts::Variable> list;
  for (const std::size_t index : kept) {
    const Symbol& symbol = module.symbols()[index];
    if (is_state(symbol))
      list.push_back({source_name(symbol.name), symbol.name, symbol.size, symbol.is_managed});
  }
  return list;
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
  }

  std::vector<Group> groups() const {
    std::vector<Group> groups(classes_.getNumClasses());
    for (unsigned kernel = 0; kernel < count_; ++kernel)
      groups[classes_[kernel]].kernels.push_back(kernel);
    for (unsigned index = 0; index < groups.size(); ++index) {
      for (const Target& target : targets_)
        groups[index].parts.push_back(part(index, groups[index], target));
    }
    return groups;
  }

 private:
  // No PTX name has a space.
  static constexpr std::string_view function_pointers = "function pointers";

  void join_on(std::string_view shared, unsigned kernel) {
    classes_.join(first_user_.emplace(shared, kernel).first->second, kernel);
  }

  void join_by_use(const Target& target) {
    const std::vector<Symbol>& symbols = target.module->symbols();
    for (const Symbol& symbol : symbols) {
      if (is_state(symbol)) state_.insert(symbol.name);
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
    const auto pointers = first_user_.find(function_pointers);
    const unsigned home = pointers != first_user_.end() ? pointers->second : 0;
    const auto named = first_user_;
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

  std::optional<Group::Part> part(unsigned index, const Group& group, const Target& target) const {
    const std::vector<Symbol>& symbols = target.module->symbols();
    std::vector<std::size_t> roots;
    for (const std::size_t kernel : group.kernels) {
      if (target.kernels[kernel]) roots.push_back(*target.kernels[kernel]);
    }
    if (roots.empty()) return std::nullopt;
    for (std::size_t symbol = 0; symbol < symbols.size(); ++symbol) {
      const auto user = first_user_.find(symbols[symbol].name);
      if (user != first_user_.end() && classes_[user->second] == index) roots.push_back(symbol);
    }
    const std::vector<std::size_t> kept = target.module->closure(std::move(roots));
    return Group::Part{renumbered(target.module->print(kept)), variables(*target.module, kept)};
  }

  const std::vector<Target>& targets_;
  unsigned count_;
  llvm::IntEqClasses classes_;
  std::set<std::string_view> state_;
  std::map<std::string_view, unsigned> first_user_;
};

}  // namespace

bool belongs_to_toolkit(const std::string& symbol) {
  std::vector<std::string_view> scopes = artifacts::leading_names(symbol);
  std::erase_if(scopes, [](std::string_view name) {
    return starts_with_any(name, {"_GLOBAL__N_", "_INTERNAL"});
  });
  if (scopes.size() < 2) return false;
  scopes.pop_back();
  const auto any_scope = [&](auto test) { return llvm::any_of(scopes, test); };
  // A project may wrap these two libraries in a namespace of its own.
  if (any_scope([](std::string_view name) {
        return starts_with_any(name, {"CUB_", "THRUST_"}) && name.ends_with("_NS");
      }))
    return true;
  // Projects call their own namespaces `cuda` and `nv` too. The toolkit's go on from there.
  if (scopes[0] == "cuda")
    return any_scope([](std::string_view name) { return name == "std" || name.starts_with("__"); });
  if (scopes[0] == "nv") return scopes.size() > 1 && scopes[1] == "target";
  static constexpr std::array libraries{"cub",    "thrust",         "std", "cooperative_groups",
                                        "nvcuda", "__cccl_internal"};
  return llvm::is_contained(libraries, scopes[0]);
}

std::vector<Group> split(const std::vector<Target>& targets) {
  return targets[0].kernels.empty() ? std::vector<Group>() : Grouping(targets).groups();
}

Group keep_whole(const std::vector<Target>& targets) {
  Group group;
  group.kernels.resize(targets[0].kernels.size());
  std::iota(group.kernels.begin(), group.kernels.end(), 0);
  for (const Target& target : targets) {
    std::vector<std::size_t> all(target.module->symbols().size());
    std::iota(all.begin(), all.end(), 0);
    group.parts.emplace_back(
        Group::Part{target.module->print(all), variables(*target.module, all)});
  }
  return group;
}

}  // namespace kbuild::tool::ptx
