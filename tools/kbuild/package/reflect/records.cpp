#include "package/reflect/records.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Term;
using artifacts::TermPtr;
using Kind = Term::Kind;
using llvm::StringRef;

std::uint64_t number(const Term& literal) {
  std::uint64_t value = 0;
  return StringRef(literal.text).getAsInteger(10, value) ? 0 : value;
}

/// The arguments of `name<...>`, or of a pointer to it, with packs opened.
std::optional<std::vector<TermPtr>> arguments_of(TermPtr term, std::string_view name) {
  if (term->kind == Kind::indirect) term = term->parts[0];
  if (term->kind != Kind::instance || term->parts[0]->text != name) return std::nullopt;
  std::vector<TermPtr> arguments;
  for (const TermPtr& part : llvm::drop_begin(term->parts)) {
    if (part->kind == Kind::pack) {
      arguments.insert(arguments.end(), part->parts.begin(), part->parts.end());
    } else {
      arguments.push_back(part);
    }
  }
  return arguments;
}

/// From a `Params`, and perhaps an `Id`.
std::optional<Record> read_record(llvm::ArrayRef<TermPtr> facts) {
  const auto params = facts.empty() ? std::nullopt : arguments_of(facts[0], "Params");
  if (!params) return std::nullopt;
  Record record;
  for (const TermPtr& param : *params) {
    const auto parts = arguments_of(param, "Param");
    if (!parts || parts->size() != 3) return std::nullopt;
    record.params.push_back(
        {(*parts)[0], {number(*(*parts)[1]), static_cast<std::uint32_t>(number(*(*parts)[2]))}});
  }
  const auto id = facts.size() > 1 ? arguments_of(facts[1], "Id") : std::nullopt;
  if (id && id->size() == 2 && id->back()->kind == Kind::entity) record.kernel = id->back();
  return record;
}

/// Of `= {104, 105};`.
std::string string_literal(const ptx::Symbol& variable) {
  std::string text;
  for (const std::string_view word : artifacts::split(variable.initializer, "={}, \t\n;")) {
    int byte = 0;
    if (!StringRef(word).getAsInteger(10, byte) && byte != 0) text += static_cast<char>(byte);
  }
  return text;
}

Annotation read_annotation(const ptx::Symbol& symbol, const ptx::Module& module) {
  Annotation annotation;
  const TermPtr function = artifacts::parse_mangled_symbol(symbol.name);
  if (function && function->parts.size() >= 3) {
    for (TermPtr name = function->parts[0]; !name->parts.empty();) {
      name = name->parts[0];
      if (name->text.starts_with("_INTERNAL")) continue;
      annotation.scope.insert(annotation.scope.begin(),
                              name->text.starts_with("_GLOBAL__N_") ? "" : name->text);
    }
    annotation.record =
        read_record(llvm::ArrayRef<TermPtr>(function->parts).drop_front(3)).value_or(Record{});
    const auto line = arguments_of(function->parts[2], "KbuildAnnotationLine");
    if (line && line->size() == 1) annotation.line = static_cast<unsigned>(number(*line->front()));
  }
  for (const std::size_t used : symbol.uses) {
    const std::string text = string_literal(module.symbols()[used]);
    llvm::SmallVector<StringRef> fields;
    StringRef(text).split(fields, '\n', 2);
    if (fields.size() != 3) continue;
    annotation.path = fields[0].str();
    annotation.name = fields[1].str();
    annotation.contract = fields[2].str();
  }
  return annotation;
}

/// Those of the functions whose symbols hold `name`.
std::vector<Annotation> annotations_named(StringRef name, const ptx::Module& module) {
  std::vector<Annotation> annotations;
  for (const ptx::Symbol& symbol : module.symbols()) {
    if (symbol.kind == ptx::Symbol::Kind::function && StringRef(symbol.name).contains(name))
      annotations.push_back(read_annotation(symbol, module));
  }
  return annotations;
}

}  // namespace

std::vector<Annotation> read_annotations(const ptx::Module& module) {
  return annotations_named("17kbuild_annotation", module);
}

std::vector<FamilyRecord> read_families(const ptx::Module& module) {
  std::vector<FamilyRecord> families;
  for (const Annotation& annotation : annotations_named("13kbuild_family", module)) {
    const auto [kernel, rest] = StringRef(annotation.contract).split('\n');
    const auto [axes, contract] = rest.split('\f');
    families.push_back({annotation, kernel.str(), axes.str()});
    families.back().annotation.contract = contract.str();
  }
  const auto identity = [](const FamilyRecord& one) {
    return std::tie(one.annotation.path, one.annotation.line, one.annotation.scope,
                    one.annotation.name, one.kernel);
  };
  llvm::sort(families, [&](const auto& a, const auto& b) { return identity(a) < identity(b); });
  // Several slices may each have a copy.
  const auto is_copy = [&](const auto& a, const auto& b) { return identity(a) == identity(b); };
  families.erase(std::unique(families.begin(), families.end(), is_copy), families.end());
  return families;
}

Diagnostic error_at(const Annotation& annotation, std::string_view message) {
  const std::vector<std::string_view> lines = artifacts::split(message, "\n");
  return {annotation.path,
          annotation.line,
          0,
          cat("error: ", lines[0]),
          "",
          {lines.begin() + 1, lines.end()}};
}

std::string in_scope(const std::vector<std::string>& scope, std::string text) {
  for (const std::string& name : llvm::reverse(scope))
    text = cat("namespace ", name, " { ", text, " }");
  return text;
}

std::optional<std::pair<std::size_t, Record>> read_probe(const std::string& symbol) {
  const TermPtr variable = artifacts::parse_mangled_symbol(symbol);
  const auto arguments = variable ? arguments_of(variable->parts[0], "probe") : std::nullopt;
  const auto facts =
      arguments && arguments->size() == 2 ? arguments_of(arguments->back(), "Probe") : std::nullopt;
  const auto record = facts ? read_record(*facts) : std::nullopt;
  if (!record) return std::nullopt;
  return std::pair(number(*arguments->front()), *record);
}

}  // namespace kbuild::tool
