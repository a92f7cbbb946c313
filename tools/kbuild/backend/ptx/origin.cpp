#include "backend/ptx/origin.hpp"

#include <array>

namespace kbuild::tool::ptx {
namespace {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return llvm::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

bool is_in_library(const std::string& symbol) {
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

}  // namespace

bool belongs_to_toolkit(const Symbol& symbol, IsUsers is_users) {
  const std::string stem = artifacts::symbol_stem(symbol.name);
  const bool is_made_up =
      symbol.kind != Symbol::Kind::kernel &&
      starts_with_any(stem, {"$", "__unnamed_", "__cudart_", "__const_", "__const$", "__nv_",
                             "__cr_", "precalc_xorwow_", "mrg32k3aM"});
  return (is_made_up || is_in_library(symbol.name)) && !(is_users && is_users(stem));
}

}  // namespace kbuild::tool::ptx
