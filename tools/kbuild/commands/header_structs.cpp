#include "commands/header_structs.hpp"

#include <llvm/ADT/STLExtras.h>

#include <set>

#include "artifacts/encoding.hpp"
#include "artifacts/members.hpp"
#include "support/error.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Definition;
using artifacts::Field;

/// A library's members may differ between host and device, and are nobody's mistake.
bool is_users_struct(const Definition& definition) {
  const auto is_prefix = [&](std::string_view prefix) {
    return definition.name.starts_with(prefix);
  };
  return definition.kind != Definition::Kind::enumeration &&
         llvm::none_of(
             std::array{"__", "std::", "cuda::", "thrust::", "cub::", "cute::", "cutlass::"},
             is_prefix);
}

/// Covers all that the definition leads to, so kernels that agree share a class.
artifacts::Hash identity_of(std::uint32_t root, const std::vector<Definition>& definitions) {
  std::vector<std::uint32_t> reached{root};
  std::vector<Definition> renumbered;
  while (renumbered.size() < reached.size()) {
    for (artifacts::Member& member :
         renumbered.emplace_back(definitions[reached[renumbered.size()]]).members) {
      auto& place = member.item.definition;
      if (!place) continue;
      if (!llvm::is_contained(reached, *place)) reached.push_back(*place);
      place = static_cast<std::uint32_t>(llvm::find(reached, *place) - reached.begin());
    }
  }
  return artifacts::Hash::of(artifacts::encode(renumbered));
}

std::string in_literal(std::string text) {
  std::erase_if(text, [](char c) { return c == '"' || c == '\\' || c == '?' || c < ' '; });
  return text;
}

}  // namespace

std::string short_name(const std::string& type) {
  const std::string name = type.substr(0, type.find('<'));
  const bool is_plain =
      llvm::all_of(name, [](char c) { return artifacts::is_word_char(c) || c == ':'; });
  if (!is_plain || type.ends_with('*') || type.ends_with(')') || type.ends_with(']') ||
      type == "void" || type.ends_with("128") || name.find("lambda") != std::string::npos) {
    return "\"\"";
  }
  return cat('"', name.substr(name.rfind(':') + 1), '"');
}

std::string StructChecks::checker_of(const artifacts::Param& param,
                                     const artifacts::KernelInfo& kernel) {
  if (!param.definition || param.element.type.ends_with('*') || param.element.type.ends_with(']'))
    return "";
  const Definition& definition = kernel.definitions[*param.definition];
  if (!is_users_struct(definition)) return "";
  const std::string name =
      "Struct_" + identity_of(*param.definition, kernel.definitions).hex().substr(0, 16);
  // It is entered first, as it may point to itself.
  if (classes_.try_emplace(name).second) {
    std::string probes;
    const std::string checks = member_checks(definition, kernel, probes);
    classes_[name] = cat("\nstruct ", name, " {\n", probes,
                         "  template <class T>\n  static void check() {\n", checks, "  }\n};\n");
  }
  return cat("::", scope_, "::", name);
}

std::string StructChecks::member_checks(const Definition& definition,
                                        const artifacts::KernelInfo& kernel, std::string& probes) {
  const auto place = static_cast<std::uint32_t>(&definition - kernel.definitions.data());
  const Field whole{{{.kind = artifacts::ParamKind::value, .definition = place}}};
  std::set<std::string> seen;
  std::string checks;
  for (const Field& member : members_of(whole, kernel.definitions)) {
    const std::string name = member.path().substr(1);
    if (name.starts_with("__") || !llvm::all_of(name, artifacts::is_word_char) ||
        !seen.insert(name).second)
      continue;
    const bool is_pointer = member.item.kind == artifacts::ParamKind::pointer;
    const std::string checker = checker_of(member.item, kernel);
    const std::string what = cat('"', in_literal(definition.name), '.', name, '"');
    probes += cat("  struct Has_", name, " { int ", name, "; };\n");
    checks += cat("    KBUILD_DETAIL_CHECK_MEMBER(", name, ", Has_", name, ", ", what, ", \"",
                  in_literal(member.type()), "\", ",
                  short_name(is_pointer ? member.item.element.type : member.item.type), ", ",
                  is_pointer ? (member.item.element.is_const ? "reads" : "writes") : "value", ", ",
                  checker.empty() ? "void" : checker, ");\n");
    if (member.bits == 0 && member.size() != 0)
      checks += cat("    KBUILD_DETAIL_CHECK_PLACE(", name, ", ", what, ", ", member.offset, ", ",
                    member.size(), ");\n");
  }
  return checks;
}

std::string StructChecks::text() const {
  if (classes_.empty()) return "";
  std::string declarations;
  std::string bodies;
  for (const auto& [name, body] : classes_) {
    declarations += cat("struct ", name, ";\n");
    bodies += body;
  }
  return cat(
      "\n#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored "
      "\"-Winvalid-offsetof\"\nnamespace ",
      scope_, " {\n\n", declarations, bodies, "\n}  // namespace ", scope_,
      "\n#pragma GCC diagnostic pop\n");
}

}  // namespace kbuild::tool
