#include "package/reflect/reflect.hpp"

#include <map>

#include "package/reflect/names.hpp"
#include "package/reflect/probe.hpp"
#include "package/reflect/spelling.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Term;
using artifacts::TermPtr;
using Kind = Term::Kind;

/// A kernel while its types are being found.
struct Pending {
  FoundKernel kernel;
  const ptx::Symbol* symbol;
  TermPtr entity;
  bool is_extern_c;
  std::string_view address = "?";  ///< as the stub spells it
  bool has_types = false;
  bool lacks_only_sizes = false;  ///< of what its pointers point to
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
std::map<std::string, TermPtr> entities_from_stub(const Compilation& compilation) {
  std::map<std::string, TermPtr> entities;
  for (const std::string& symbol : compilation.stub.mangled_names) {
    if (compilation.module.find(symbol) != nullptr) continue;
    if (TermPtr entity = artifacts::parse_mangled_symbol(symbol))
      entities.emplace(entity->parts[0]->text, entity);
  }
  return entities;
}

/// The symbol's own types; whether they are all there is to know.
bool take_mangled_types(Pending& pending) {
  if (!pending.entity || !pending.has_scope) return false;
  const auto params = params_of(*pending.entity);
  if (params.size() != pending.symbol->params.size()) return false;
  bool complete = true;
  pending.lacks_only_sizes =
      llvm::none_of(params, [](const TermPtr& param) { return param->contains(Kind::unresolved); });
  for (const TermPtr& param : params) {
    bool ignored = false;
    ParamType& known =
        pending.kernel.types.emplace_back(ParamType{artifacts::unqualified(param, ignored)});
    if (known.type->kind != Kind::indirect) continue;
    const TermPtr target = artifacts::unqualified(known.type->parts[0], ignored);
    const std::string element = canonical(*target);
    const auto layout = artifacts::known_layout(element);
    known.pointee = layout.value_or(artifacts::Layout{});
    complete = complete && (layout || element == "void" || target->kind == Kind::function);
  }
  return complete && pending.lacks_only_sizes;
}

/// By C++ identity or, for an `extern "C"` kernel, by symbol.
std::map<std::string, Pending*> by_identity(std::vector<Pending>& kernels) {
  std::map<std::string, Pending*> index;
  for (Pending& pending : kernels) {
    if (pending.is_extern_c || pending.entity)
      index.emplace(pending.is_extern_c ? pending.symbol->name : identity(*pending.entity),
                    &pending);
  }
  return index;
}

Pending* annotated_kernel(const std::map<std::string, Pending*>& kernels, const Term& entity) {
  auto found = kernels.find(identity(entity));
  if (found == kernels.end()) found = kernels.find(entity.parts[0]->text);
  return found != kernels.end() ? found->second : nullptr;
}

void ask_about(Pending& pending, const NameSet& namespaces, Probe& probe) {
  if (!pending.has_scope) {
    NameSet scopes = namespaces;
    scopes.insert("");
    pending.has_scope = pending.has_types && scopes.size() == 1;
    if (pending.has_scope) return;
    for (const std::string& scope : scopes) {
      pending.scope_questions.emplace_back(scope, probe.ask_in_scope(scope, pending.symbol->name));
    }
  } else if (!pending.has_types && pending.entity) {
    pending.question = probe.ask(
        {cat("static_cast<void (*)(", cpp_spelling(params_of(*pending.entity)), ")>(nullptr)"),
         '&' + cpp_spelling(*pending.entity), std::string(pending.address)});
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

std::vector<Pending> find_kernels(const Compilation& compilation) {
  const ptx::Module& module = compilation.module;
  const std::map<std::string, TermPtr> from_stub = entities_from_stub(compilation);
  std::map<std::string_view, std::string_view> addresses;
  for (const HostStub::Kernel& kernel : compilation.stub.kernels)
    addresses.emplace(kernel.symbol, kernel.address);
  std::vector<Pending> kernels;
  for (std::size_t i = 0; i < module.symbols().size(); ++i) {
    const ptx::Symbol& symbol = module.symbols()[i];
    if (symbol.kind != ptx::Symbol::Kind::kernel || !symbol.is_defined) continue;
    Pending& pending = kernels.emplace_back(
        Pending{{i},
                &symbol,
                artifacts::parse_mangled_symbol(symbol.name),
                !artifacts::without_static_prefix(symbol.name).starts_with("_Z")});
    if (addresses.contains(symbol.name)) pending.address = addresses[symbol.name];
    if (!pending.is_extern_c) continue;
    pending.has_scope = from_stub.contains(symbol.name);
    if (pending.has_scope) pending.entity = from_stub.at(symbol.name);
  }
  return kernels;
}

llvm::Error learn_structs(const std::vector<Pending>& kernels, TypeGraph& graph,
                          Translation& translation) {
  for (const Pending& pending : kernels) {
    for (const ParamType& param : pending.kernel.types) {
      if (const TermPtr type = defined_type_of(param)) graph.add_root(*type);
    }
  }
  return graph.learn(translation);
}

/// Whether the structs that have been learnt are all that its pointers lacked.
bool take_sizes(Pending& pending, const TypeGraph& graph) {
  return llvm::all_of(pending.kernel.types, [&](ParamType& param) {
    if (param.type->kind != Kind::indirect || param.pointee.size != 0) return true;
    bool ignored = false;
    const TermPtr target = artifacts::unqualified(param.type->parts[0], ignored);
    param.pointee = graph.layout_of(*target);
    return param.pointee.size != 0 || canonical(*target) == "void";
  });
}

}  // namespace

Expected<Reflection> reflect(const Compilation& compilation, Translation& translation) {
  Reflection reflection;
  std::vector<Pending> kernels = find_kernels(compilation);
  std::vector<Annotation> annotations = read_annotations(compilation.module);
  const auto index = annotations.empty() ? std::map<std::string, Pending*>() : by_identity(kernels);
  for (Annotation& annotation : annotations) {
    annotation.path = translation.view_path_of(annotation.path);
    Pending* pending =
        annotation.record.kernel ? annotated_kernel(index, *annotation.record.kernel) : nullptr;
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
    return pending.kernel.annotations.empty() && pending.symbol->is_toolkits;
  });

  for (Pending& pending : kernels)
    pending.has_types = pending.has_types || take_mangled_types(pending);
  // Each question costs a run of the compiler, and the one about structs tells their sizes too.
  TypeGraph graph;
  if (llvm::all_of(kernels,
                   [](const Pending& one) { return one.has_types || one.lacks_only_sizes; })) {
    KBUILD_CHECK(learn_structs(kernels, graph, translation));
    for (Pending& pending : kernels)
      pending.has_types = pending.has_types || take_sizes(pending, graph);
  }
  Probe probe;
  for (Pending& pending : kernels) ask_about(pending, compilation.namespaces, probe);
  KBUILD_CHECK(probe.run(translation));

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
    pending.kernel.heading = heading_of(pending.kernel, compilation.headings);
  }
  KBUILD_CHECK(learn_structs(kernels, graph, translation));
  for (Pending& pending : kernels) {
    pending.kernel.structs = types_of(pending.kernel.types, graph);
    reflection.kernels.push_back(std::move(pending.kernel));
  }
  return reflection;
}

}  // namespace kbuild::tool
