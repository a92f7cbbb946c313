#include <llvm/ADT/StringSet.h>

#include <map>
#include <set>

#include "backend/ptx/module.hpp"
#include "backend/ptx/words.hpp"

namespace kbuild::tool::ptx {

using Kind = Symbol::Kind;

/// Kernels, the user's variables and whatever is only declared are one thing in every module that
/// has their name. Functions and literals are each module's own, since the optimizer has fitted
/// them to their users there.
class Module::Merger {
 public:
  explicit Merger(const std::vector<Module>& modules) {
    for (const Module& module : modules) {
      for (const Symbol& symbol : module.symbols_) {
        if (symbol.kind == Kind::kernel && symbol.is_defined && !symbol.is_absent)
          compiled_.insert(symbol.name);
        const bool is_users_function = symbol.kind == Kind::function && !symbol.is_toolkits;
        if (is_users_function && symbol.is_defined &&
            !llvm::StringRef(symbol.name).contains("kbuild_"))
          functions_.insert(symbol.name);
      }
    }
  }

  llvm::Error add(Module module) {
    ++modules_;
    if (llvm::any_of(module.symbols_, std::mem_fn(&Symbol::has_function_pointers)) &&
        std::exchange(has_function_pointers_, true)) {
      return failure("several of its groups have pointers to functions");
    }
    KBUILD_CHECK(check_calls(module));
    out_.line_tables_.merge(std::move(module.line_tables_));
    const std::size_t first_new = out_.symbols_.size();
    std::vector<std::size_t> places;
    places.reserve(module.symbols_.size());
    renamed_.clear();
    for (const Symbol& symbol : module.symbols_)
      places.push_back(KBUILD_TRY(place(symbol, module)));
    for (std::size_t i = first_new; i < out_.symbols_.size(); ++i) {
      for (std::size_t& used : out_.symbols_[i].uses) {
        if (places[used] == no_symbol)
          return failure("device code refers to the kernel ", module.symbols_[used].name);
        used = places[used];
      }
    }
    for (Statement& statement : module.statements_) {
      const std::size_t symbol =
          statement.symbol == no_symbol ? no_symbol : places[statement.symbol];
      if (statement.symbol == no_symbol) {
        if (statement.text.starts_with(".file"))
          return failure("its line information has an unknown form");
        add_common(std::move(statement.text));
      } else if (symbol != no_symbol && symbol >= first_new) {
        out_.append({with_new_names(std::move(statement.text), symbol), symbol});
      }
    }
    return llvm::Error::success();
  }

  Module finish() { return std::move(out_); }

 private:
  /// Inline assembly may name a function that the compiler emits only for another slice's kernels.
  llvm::Error check_calls(const Module& module) const {
    std::string_view lacking;
    for (const Statement& statement : module.statements_) {
      if (functions_.empty() || statement.symbol == no_symbol) continue;
      for_each_name(statement.text, [&](std::size_t at, std::string_view name) {
        const bool is_instruction = statement.text[at + name.size()] == '.';
        if (!is_instruction && functions_.contains(name) && module.find(name) == nullptr)
          lacking = name;
      });
    }
    if (lacking.empty()) return llvm::Error::success();
    return failure("one group names ", lacking, ", which only another defines");
  }

  /// Gives its index in the merged module, which is `no_symbol` for a kernel that is left out.
  Expected<std::size_t> place(const Symbol& symbol, const Module& module) {
    if (symbol.is_absent && compiled_.contains(symbol.name)) return no_symbol;
    std::string name = symbol.name;
    if (const auto known = out_.by_name_.find(name); known != out_.by_name_.end()) {
      const Symbol& first = out_.symbols_[known->second];
      const bool is_private =
          symbol.is_defined && symbol.kind != Kind::kernel && !symbol.is_state();
      // A name of any other form could be an instruction's too, so it cannot be changed.
      if (is_private && (name[0] == '_' || name[0] == '$')) {
        name = renamed_[symbol.name] = cat(name, copy_mark, modules_);
      } else if (symbol.kind == Kind::kernel ||
                 module.statements_[symbol.statements.back()].text ==
                     out_.statements_[first.statements.back()].text) {
        return known->second;
      } else {
        return failure("its groups disagree about ", name);
      }
    }
    out_.by_name_[name] = out_.symbols_.size();
    Symbol& added = out_.symbols_.emplace_back(symbol);
    added.name = std::move(name);
    added.statements.clear();
    return out_.symbols_.size() - 1;
  }

  std::string with_new_names(std::string text, std::size_t symbol) const {
    const auto is_copy = [&](std::size_t used) {
      return out_.symbols_[used].name.find(copy_mark) != std::string::npos;
    };
    if (llvm::none_of(out_.symbols_[symbol].uses, is_copy)) return text;
    return rename_all(text, [&](std::string_view name) {
      const auto found = name[0] == '_' || name[0] == '$' ? renamed_.find(name) : renamed_.end();
      return found != renamed_.end() ? found->second : std::string();
    });
  }

  void add_common(std::string text) {
    if (common_.insert(text).second) out_.append({std::move(text)});
  }

  Module out_;
  std::set<std::string> compiled_;
  llvm::StringSet<> functions_;
  std::set<std::string> common_;
  std::map<std::string, std::string, std::less<>> renamed_;  // in the module being added
  unsigned modules_ = 0;
  bool has_function_pointers_ = false;
};

Expected<Module> Module::merge(std::vector<Module> modules) {
  if (modules.size() == 1) return std::move(modules[0]);
  Merger merger(modules);
  for (Module& module : modules) KBUILD_CHECK(merger.add(std::move(module)));
  return merger.finish();
}

}  // namespace kbuild::tool::ptx
