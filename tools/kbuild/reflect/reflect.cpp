#include "reflect/reflect.hpp"

#include "ptx/split.hpp"
#include "reflect/probe.hpp"
#include "reflect/spelling.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Term;
using artifacts::TermPtr;
using Kind = Term::Kind;
using llvm::StringRef;

/// A kernel while its types are being found.
struct Pending {
  FoundKernel kernel;
  const ptx::Symbol* symbol;
  TermPtr entity;
  bool is_extern_c;
  bool has_types = false;
  bool has_scope = true;
  std::optional<std::size_t> question;
  std::vector<std::pair<std::string, std::size_t>> scope_questions;
};

std::span<const TermPtr> params_of(const Term& entity) {
  return std::span(entity.parts).subspan(1);
}

std::string identity(const Term& entity) {
  return cat(cpp_spelling(entity), '(', cpp_spelling(params_of(entity)), ')');
}

/// nvcc names the stub of an `extern "C"` kernel as C++ would have named the kernel.
TermPtr entity_from_stub(StringRef stub, std::string_view kernel, const ptx::Module& module) {
  constexpr StringRef marker = "__device_stub_";
  for (std::size_t at = stub.find(marker); at != StringRef::npos; at = stub.find(marker, at + 1)) {
    const std::string symbol =
        stub.substr(at + marker.size()).take_while(artifacts::is_word_char).str();
    TermPtr entity = artifacts::parse_mangled_symbol(symbol);
    const bool is_another = llvm::any_of(
        module.symbols(), [&](const ptx::Symbol& other) { return other.name == symbol; });
    if (entity && symbol.starts_with("_Z") && entity->parts[0]->text == kernel && !is_another)
      return entity;
  }
  return nullptr;
}

/// The cast of a kernel's name that nvcc registers it by.
std::string address_from_stub(StringRef stub, const std::string& symbol) {
  const std::size_t end = stub.find(cat(", ", symbol, ", "));
  const std::size_t start = stub.take_front(end).rfind("__cudaRegisterEntry(");
  if (end == StringRef::npos || start == StringRef::npos) return "?";
  return stub.slice(start, end).split(',').second.str();
}

/// The symbol's own types; whether they are all there is to know.
bool take_mangled_types(Pending& pending) {
  if (!pending.entity || !pending.has_scope) return false;
  const auto params = params_of(*pending.entity);
  if (params.size() != pending.symbol->params.size()) return false;
  bool complete = true;
  for (const TermPtr& param : params) {
    bool ignored = false;
    ParamType& known =
        pending.kernel.types.emplace_back(ParamType{artifacts::unqualified(param, ignored)});
    complete = complete && !param->contains(Kind::unresolved);
    if (known.type->kind != Kind::indirect) continue;
    const TermPtr target = artifacts::unqualified(known.type->parts[0], ignored);
    const std::string element = canonical(*target);
    const auto layout = artifacts::known_layout(element);
    known.pointee = layout.value_or(artifacts::Layout{});
    complete = complete && (layout || element == "void" || target->kind == Kind::function);
  }
  return complete;
}

Pending* annotated_kernel(std::vector<Pending>& kernels, const Term& entity) {
  Pending* by_plain_name = nullptr;
  for (Pending& pending : kernels) {
    if (pending.is_extern_c && pending.symbol->name == entity.parts[0]->text)
      by_plain_name = &pending;
    if (!pending.is_extern_c && pending.entity && identity(*pending.entity) == identity(entity))
      return &pending;
  }
  return by_plain_name;
}

void ask_about(Pending& pending, StringRef stub, const IncludeGraph& graph, Probe& probe) {
  if (!pending.has_scope) {
    NameSet scopes{""};
    for (const IncludeGraph::File& file : graph.users)
      scopes.insert(file.facts->namespaces.begin(), file.facts->namespaces.end());
    pending.has_scope = pending.has_types && scopes.size() == 1;
    if (pending.has_scope) return;
    for (const std::string& scope : scopes) {
      pending.scope_questions.emplace_back(scope, probe.ask_in_scope(scope, pending.symbol->name));
    }
  } else if (!pending.has_types && pending.entity) {
    pending.question = probe.ask(
        {cat("static_cast<void (*)(", cpp_spelling(params_of(*pending.entity)), ")>(nullptr)"),
         '&' + cpp_spelling(*pending.entity), address_from_stub(stub, pending.symbol->name)});
  }
}

/// Takes the innermost scope that has the kernel: outer ones see it through using-directives.
void take_scope(Pending& pending, const Probe& probe) {
  std::optional<std::string> found;
  for (const auto& [scope, question] : pending.scope_questions) {
    const auto& record = probe.answer(question);
    const bool is_it = record && record->kernel && record->kernel->parts.size() == 1 &&
                       record->kernel->parts[0]->parts.empty() &&
                       record->params.size() == pending.symbol->params.size();
    if (!is_it) continue;
    if (found && !found->empty() && !scope.starts_with(*found + "::"))
      return;  // a using-declaration
    found = scope;
    pending.kernel.types = record->params;
  }
  if (!found) return;
  std::string mangled = "_ZN";
  for (const std::string_view name : artifacts::split(*found, ":"))
    mangled += cat(name.size(), name);
  pending.entity = artifacts::parse_mangled_symbol(
      cat(mangled, pending.symbol->name.size(), pending.symbol->name, 'E'));
  pending.has_scope = true;
}

std::vector<Pending> find_kernels(const ptx::Module& module, StringRef stub) {
  std::vector<Pending> kernels;
  for (std::size_t i = 0; i < module.symbols().size(); ++i) {
    const ptx::Symbol& symbol = module.symbols()[i];
    if (symbol.kind != ptx::Symbol::Kind::kernel || !symbol.is_defined) continue;
    Pending& pending = kernels.emplace_back(
        Pending{{i},
                &symbol,
                artifacts::parse_mangled_symbol(symbol.name),
                !artifacts::without_static_prefix(symbol.name).starts_with("_Z")});
    if (!pending.is_extern_c) continue;
    const TermPtr from_stub = entity_from_stub(stub, symbol.name, module);
    pending.has_scope = from_stub != nullptr;
    if (from_stub) pending.entity = from_stub;
  }
  return kernels;
}

}  // namespace

Expected<Reflection> reflect(const ptx::Module& module, std::string_view host_stub,
                             Compiler& compiler, const Job& job) {
  Reflection reflection;
  std::vector<Pending> kernels = find_kernels(module, host_stub);
  for (Annotation& annotation : read_annotations(module)) {
    Pending* pending =
        annotation.record.kernel ? annotated_kernel(kernels, *annotation.record.kernel) : nullptr;
    if (pending == nullptr) {
      reflection.errors.push_back(
          {annotation.path, annotation.line, 0,
           "error: this annotation does not name a __global__ function that the source defines"});
      continue;
    }
    pending->kernel.types = annotation.record.params;
    pending->has_types = true;
    pending->kernel.annotations.push_back(std::move(annotation));
  }
  std::erase_if(kernels, [](const Pending& pending) {
    return pending.kernel.annotations.empty() && ptx::belongs_to_toolkit(pending.symbol->name);
  });

  Probe probe;
  for (Pending& pending : kernels) {
    pending.has_types = pending.has_types || take_mangled_types(pending);
    ask_about(pending, host_stub, job.graph, probe);
  }
  KBUILD_CHECK(probe.run(compiler, job));

  for (Pending& pending : kernels) {
    if (!pending.has_scope) take_scope(pending, probe);
    if (!pending.has_scope) {
      reflection.errors.push_back(
          {.message = cat("error: cannot tell which namespace declares the extern \"C\" kernel ",
                          pending.symbol->name, "; build the source with --backend nvcc")});
    }
    const auto& record = pending.question ? probe.answer(*pending.question) : std::nullopt;
    if (record && record->params.size() == pending.symbol->params.size())
      pending.kernel.types = record->params;
    pending.kernel.types.resize(pending.symbol->params.size());
    if (pending.entity) pending.kernel.name = pending.entity->parts[0];
    reflection.kernels.push_back(std::move(pending.kernel));
  }
  return reflection;
}

}  // namespace kbuild::tool
