#include "package/given_contracts.hpp"

#include "package/reflect/spelling.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Term;

/// Without its template's arguments.
const Term* plain_name(const Term* name) {
  return name->kind == Term::Kind::instance ? name->parts[0].get() : name;
}

/// From the most particular to the least: `sum_f32`, `ns::sum<f32>`, `ns::sum`.
std::vector<std::string> names_of(const Term& name) {
  return {shortened(readable_name(name)), canonical(name), canonical(*plain_name(&name))};
}

std::vector<std::string> scope_of(const Term& name) {
  std::vector<std::string> scope;
  for (const Term* inner = plain_name(&name); !inner->parts.empty();) {
    inner = inner->parts[0].get();
    // An unnamed namespace is open to the one around it.
    if (!artifacts::is_hidden_scope(inner->text)) scope.insert(scope.begin(), inner->text);
  }
  return scope;
}

}  // namespace

bool GivenContracts::apply(const std::vector<std::string>& names, Annotation& annotation,
                           std::vector<std::string>& used) const {
  // The best has the earliest name, and after that the most of its scopes.
  std::optional<std::pair<std::size_t, std::size_t>> best;
  for (std::size_t line = 0; line < plan_.contracts.size(); ++line) {
    const GivenContract& given = plan_.contracts[line];
    const std::string wanted = "::" + artifacts::canonical_spelling(given.name);
    for (std::size_t i = 0; i < names.size(); ++i) {
      const std::string whole =
          "::" + artifacts::canonical_spelling(cat(source_.module, "::", names[i]));
      if (!whole.ends_with(wanted)) continue;
      used.push_back(given.name);
      const std::pair rank(i, whole.size() - wanted.size());
      if (best && *best <= rank) continue;
      best = rank;
      annotation.contract = given.text;
      annotation.path = "--contract";
      annotation.line = static_cast<unsigned>(line + 1);
    }
  }
  return best.has_value();
}

std::vector<std::string> GivenContracts::apply(std::vector<FamilyRecord>& families) const {
  std::vector<std::string> used;
  for (FamilyRecord& family : families)
    apply({given_name(family.annotation.name)}, family.annotation, used);
  return used;
}

std::vector<std::string> GivenContracts::apply(std::vector<FoundKernel>& kernels) const {
  std::vector<std::string> used;
  if (plan_.contracts.empty()) return used;
  for (FoundKernel& kernel : kernels) {
    if (!kernel.name) continue;
    for (Annotation& annotation : kernel.annotations) {
      std::vector<std::string> names = names_of(*kernel.name);
      if (!annotation.name.empty()) names.insert(names.begin(), given_name(annotation.name));
      if (!annotation.variant) apply(names, annotation, used);
    }
    Annotation own{.scope = scope_of(*kernel.name)};
    if (kernel.annotations.empty() && apply(names_of(*kernel.name), own, used))
      kernel.annotations.push_back(std::move(own));
  }
  return used;
}

}  // namespace kbuild::tool
