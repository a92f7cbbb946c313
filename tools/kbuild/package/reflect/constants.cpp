#include "package/reflect/constants.hpp"

#include "artifacts/contract.hpp"
#include "package/reflect/probe.hpp"
#include "package/reflect/spelling.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Term;

std::vector<std::string_view> words_in(std::string_view term) {
  return artifacts::split(term, " !%&()*+,-./:<=>?[]^|~");
}

/// Declares those of the kernel's template parameters that the term uses.
std::string bindings_for(const FoundKernel& kernel, const std::string& term) {
  std::string text;
  if (!kernel.name || kernel.name->kind != Term::Kind::instance) return text;
  for (const auto& [param, argument] :
       llvm::zip(kernel.heading.template_params, llvm::drop_begin(kernel.name->parts))) {
    if (!llvm::is_contained(words_in(term), param.name)) continue;
    const bool is_value =
        argument->kind == Term::Kind::literal || argument->kind == Term::Kind::braced;
    text += cat(is_value ? "constexpr auto " : "using ", param.name, " = ", cpp_spelling(*argument),
                "; ");
  }
  return text;
}

}  // namespace

llvm::Error learn_constants(std::vector<FoundKernel>& kernels, Translation& translation,
                            UsersNames& users_names) {
  struct Use {
    Annotation* annotation;
    std::string term;
    std::size_t question;
  };
  Probe probe;
  std::vector<Use> uses;
  std::map<std::tuple<std::vector<std::string>, std::string, std::string>, std::size_t> asked;
  for (FoundKernel& kernel : kernels) {
    std::vector<std::string_view> names;
    names.reserve(kernel.heading.params.size());
    for (const Heading::Param& param : kernel.heading.params) names.emplace_back(param.name);
    for (Annotation& annotation : kernel.annotations) {
      for (const std::string& term : artifacts::compilers_terms(annotation.contract, names)) {
        const std::string bindings = bindings_for(kernel, term);
        const auto [known, is_new] = asked.try_emplace({annotation.scope, bindings, term});
        if (is_new) known->second = probe.ask_value(annotation.scope, bindings, term);
        uses.push_back({&annotation, term, known->second});
        // The question follows the whole source, where such a macro may have another value.
        for (const std::string_view word : words_in(term)) {
          if (users_names.all().undefined.contains(word)) probe.hide_macro(std::string(word));
        }
      }
    }
  }
  KBUILD_CHECK(probe.run(translation));
  for (const auto& [annotation, term, question] : uses) {
    const auto& answer = probe.answer(question);
    if (!answer || answer->params.size() != 1) continue;
    const artifacts::Layout& value = answer->params[0].pointee;
    annotation->constants.push_back({term, value.size, value.align != 0});
  }
  return llvm::Error::success();
}

}  // namespace kbuild::tool
