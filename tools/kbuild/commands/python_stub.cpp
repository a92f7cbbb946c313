#include "commands/python_stub.hpp"

#include <map>
#include <set>

#include "artifacts/contract.hpp"
#include "artifacts/names.hpp"
#include "call/arguments.hpp"
#include "support/error.hpp"

namespace kbuild::tool {
namespace {

/// As the Python package spells a keyword or a name that is taken.
std::string python_name(std::string_view wanted, std::set<std::string>& taken) {
  static const std::vector<std::string_view> keywords = artifacts::split(
      "False None True and as assert async await break class continue def del elif else except "
      "finally for from global if import in is lambda nonlocal not or pass raise return try while "
      "with yield",
      " ");
  std::string name = artifacts::sanitize(wanted);
  while (llvm::is_contained(keywords, name) || !taken.insert(name).second) name += '_';
  return name;
}

std::string python_type(const artifacts::Param& param, bool nullable) {
  using enum artifacts::ParamKind;
  if (param.is_integer()) return "_typing.SupportsIndex";
  if (param.kind == floating) return "_typing.SupportsFloat";
  if (param.kind == pointer && !param.element.type.ends_with('*'))
    return nullable ? "_kbuild.Array | None" : "_kbuild.Array";
  return param.type == "CUtensorMap_st" ? "_kbuild.TensorMap" : "_builtins.object";
}

std::string kernel_class(const Launchable& launchable, const std::string& name) {
  const artifacts::KernelInfo& kernel = launchable.kernels.front();
  constexpr std::array<std::pair<const char*, const char*>, 7> options{
      {{"grid", "_Sizes"},
       {"block", "_Sizes"},
       {"cluster", "_Sizes"},
       {"shared_bytes", "_builtins.int | None"},
       {"stream", "_builtins.object"},
       {"cooperative", "_builtins.bool | None"},
       {"programmatic", "_builtins.bool | None"}}};
  const auto contract = parse_contract(kernel);
  std::set<std::string> taken;
  std::string text =
      cat("\nclass ", name, launchable.is_family() ? "(_kbuild.Family" : "(_kbuild.Kernel",
          "):\n    def __call__(  # type: ignore[override, "
          "unused-ignore]\n        _self,\n");
  const detail::SignatureState state(kernel, *contract);
  // Python allows no parameter without a default after one that has it.
  bool may_be_left_out = false;
  for (std::size_t i = 0; i < kernel.params.size(); ++i) {
    may_be_left_out = may_be_left_out || state.slots[i].is_dimension;
    const std::string& own = kernel.params[i].best_name();
    text +=
        cat("        ", python_name(own.empty() ? cat("arg", i + 1) : own, taken), ": ",
            python_type(kernel.params[i], contract->params[i].nullable),
            state.slots[i].is_dimension ? " | None" : "", may_be_left_out ? " = ...,\n" : ",\n");
  }
  text += "        *,\n";
  for (const auto& [option, type] : options)
    text += cat("        ", python_name(option, taken), ": ", type, " = None,\n");
  for (const std::string& axis : launchable.select_axes())
    text += cat("        ", python_name(axis, taken), ": _builtins.object = None,\n");
  return text + "    ) -> None: ...\n";
}

}  // namespace

std::string python_stub(const std::vector<Launchable>& kernels) {
  std::map<std::string, std::map<std::string, std::string>>
      scopes;  // attributes' classes, by class
  std::string classes;
  for (const Launchable& kernel : kernels) {
    std::string scope;
    for (const std::string_view part : artifacts::split(kernel.name, ":")) {
      const std::string inner = cat(scope, '_', part.size(), artifacts::sanitize(part));
      std::set<std::string> none;
      if (!artifacts::is_digit(part[0])) scopes[scope][python_name(part, none)] = inner;
      if (part.end() != std::string_view(kernel.name).end()) scopes[inner];
      scope = inner;
    }
    classes += kernel_class(kernel, scope);
  }
  std::string variables;
  for (const auto& [scope, attributes] : scopes) {
    // A kernel hides a namespace of its name.
    if (classes.find(cat("class ", scope, '(')) != std::string::npos) continue;
    if (!scope.empty()) classes += cat("\nclass ", scope, attributes.empty() ? ": ...\n" : ":\n");
    for (const auto& [name, type] : attributes)
      (scope.empty() ? variables : classes) +=
          cat(scope.empty() ? "" : "    ", name, ": ", type, '\n');
  }
  return cat(python_stub_mark,
             " header.\nimport builtins as _builtins\nimport typing as _typing\n\nimport kbuild as "
             "_kbuild\n\n"
             "_Sizes = _typing.Union[_builtins.int, _typing.Sequence[_builtins.int], None]\n",
             classes, '\n', variables);
}

}  // namespace kbuild::tool
