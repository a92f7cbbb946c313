#include "package/reflect/names.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Term;
using artifacts::TermPtr;

bool has_arity(const Heading& heading, std::size_t count) {
  const bool ends_in_pack = !heading.params.empty() && heading.params.back().is_pack;
  return ends_in_pack ? count + 1 >= heading.params.size() : count == heading.params.size();
}

/// Whether a declaration spells the type outright, with no typedef or template parameter.
bool spells(const Heading::Param& declared, TermPtr type) {
  int stars = 0;
  for (; type && (type->kind == Term::Kind::indirect || type->kind == Term::Kind::qualified);
       type = type->parts[0])
    stars += type->text == "*" ? 1 : 0;
  if (!type || stars != declared.stars) return false;
  if (type->kind == Term::Kind::instance) type = type->parts[0];
  // CUDA's `half` and `nv_bfloat16` stand for names that begin with underscores.
  return llvm::is_contained(std::array{type->text, type->text + " int"}, declared.type) ||
         "__" + declared.type == type->text;
}

void keep_if_any(std::vector<const Heading*>& headings,
                 llvm::function_ref<bool(const Heading*)> test) {
  if (llvm::any_of(headings, test))
    std::erase_if(headings, [&](const Heading* one) { return !test(one); });
}

void keep_agreement(std::vector<Heading::Param>& kept, const std::vector<Heading::Param>& other) {
  for (std::size_t i = 0; i < kept.size(); ++i) {
    const bool is_there = i < other.size() && !other[i].is_pack;
    if (!is_there || other[i].name != kept[i].name) kept[i].name.clear();
    kept[i].is_restrict = kept[i].is_restrict && is_there && other[i].is_restrict;
  }
}

}  // namespace

Heading heading_of(const FoundKernel& kernel, const Headings& headings) {
  std::vector<const Heading*> candidates;
  if (kernel.name) {
    const bool is_instance = kernel.name->kind == Term::Kind::instance;
    const Term& name = is_instance ? *kernel.name->parts[0] : *kernel.name;
    for (const auto& [key, heading] : llvm::make_range(headings.equal_range(name.text))) {
      if (heading.is_template == is_instance && has_arity(heading, kernel.types.size()))
        candidates.push_back(&heading);
    }
    keep_if_any(candidates,
                [&](const Heading* one) { return one->qualified_name == canonical(name); });
  }
  keep_if_any(candidates, [](const Heading* one) { return one->is_definition; });
  // An explicit specialization has none, and could be any instance's.
  keep_if_any(candidates, [](const Heading* one) { return !one->template_params.empty(); });
  keep_if_any(candidates, [&](const Heading* one) {
    return llvm::all_of(llvm::zip(one->params, kernel.types), [](const auto& pair) {
      return spells(std::get<0>(pair), std::get<1>(pair).type);
    });
  });
  Heading agreed = candidates.empty() ? Heading() : *candidates[0];
  agreed.params.resize(kernel.types.size());
  for (const Heading* other : candidates) {
    keep_agreement(agreed.params, other->params);
    keep_agreement(agreed.template_params, other->template_params);
  }
  return agreed;
}

}  // namespace kbuild::tool
