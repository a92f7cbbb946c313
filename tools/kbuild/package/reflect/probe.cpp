#include "package/reflect/probe.hpp"

namespace kbuild::tool {
namespace {

constexpr std::string_view probe_file = "kbuild-probe";

// It follows preprocessed text, so it can use no macro and no header. Its names are those that
// kernel.cuh gives an annotation's types, and the same code reads both.
constexpr std::string_view probe_types = R"(namespace kbuild_probe {
using Size = decltype(sizeof 0);
struct Absent;
template <class T> using Same = T;
template <class Pointer, Pointer> struct Id;
template <class T, Size, Size> struct Param;
template <class...> struct Params {};
template <class...> struct Probe;
template <class T, class = Size> struct Describe { using Type = Param<T, 0, 0>; };
template <class T> struct Describe<T*, decltype(sizeof(T[1]))> {
  using Type = Param<T*, sizeof(T), alignof(T)>;
};
template <class... Ts>
__attribute__((device)) Params<typename Describe<Ts>::Type...> describe(void (*)(Ts...));
template <class Function> __attribute__((device)) Function* address(Function*);
template <int, class> __attribute__((device)) char probe;
template <class T> __attribute__((device)) char whole(T);
__attribute__((device)) char whole(float) = delete;
__attribute__((device)) char whole(double) = delete;
}
)";

std::string params_of(const std::string& function) {
  return cat("decltype(::kbuild_probe::describe(", function, "))");
}

/// `a::b` as `namespace a { namespace b { body } }`.
std::string in_namespace(const std::string& scope, std::string body) {
  const std::vector<std::string_view> names = artifacts::split(scope, ":");
  for (const std::string_view name : llvm::reverse(names)) {
    body = cat("namespace ", name, " { ", body, " }");
  }
  return body + '\n';
}

std::string line_of(std::size_t question) {
  return cat("#line ", question + 1, " \"", probe_file, "\"\n");
}

constexpr std::string_view last_line = "#line 1 \"kbuild-probe-end\"\n";

/// An error elsewhere, as inside a template that a question set off, could be anyone's.
bool is_refused(std::size_t question, const Answer& answer) {
  bool names_another = false;
  for (const Diagnostic& diagnostic : answer.diagnostics) {
    if (diagnostic.path != probe_file || diagnostic.is_warning()) continue;
    if (diagnostic.line == question + 1) return true;
    names_another = true;
  }
  return !names_another;
}

}  // namespace

std::size_t Probe::ask(std::vector<std::string> expressions) {
  std::erase_if(expressions,
                [](const std::string& text) { return text.find('?') != std::string::npos; });
  for (std::string& text : expressions) text = params_of(text);
  questions_.push_back({std::move(expressions)});
  return questions_.size() - 1;
}

std::size_t Probe::ask_in_scope(const std::string& scope, const std::string& kernel) {
  scopes_.insert(scope);
  scoped_kernels_.insert(kernel);
  const std::string name = cat(scope.empty() ? "" : "::", scope, "::", kernel);
  questions_.push_back(
      {{cat(params_of(name), ", ::kbuild_probe::Id<decltype(::kbuild_probe::address(", name, ")), ",
            name, '>')}});
  return questions_.size() - 1;
}

std::size_t Probe::ask_value(const std::vector<std::string>& scope, const std::string& bindings,
                             const std::string& term) {
  return ask_declared(
      scope,
      cat(bindings, "using kbuild_value = ::kbuild_probe::Param<char[sizeof(::kbuild_probe::whole(",
          term, "))], static_cast<decltype(sizeof 0)>(", term, "), (static_cast<double>(", term,
          ") < 0)>;"));
}

std::size_t Probe::ask_argument(const std::vector<std::string>& scope,
                                const std::string& argument) {
  return ask_declared(
      scope, cat("template <class T> __attribute__((device)) ::kbuild_probe::Param<T, 0, 2>* "
                 "kbuild_kind();"
                 "template <auto V> __attribute__((device)) ::kbuild_probe::Param<decltype(V), "
                 "static_cast<decltype(sizeof 0)>(V), (static_cast<double>(V) < 0)>* kbuild_kind();"
                 "using kbuild_value = decltype(kbuild_kind< ",
                 argument, " >());"));
}

std::size_t Probe::ask_declared(const std::vector<std::string>& scope,
                                const std::string& declarations) {
  const std::string own = cat("kbuild_scope_", questions_.size());
  std::string text = in_scope(scope, cat("namespace ", own, " { ", declarations, " }"));
  const std::string path =
      join(scope, "", [](const std::string& name) { return name.empty() ? "" : "::" + name; });
  questions_.push_back(
      {{cat("::kbuild_probe::Params< ", path, "::", own, "::kbuild_value>")}, {}, std::move(text)});
  return questions_.size() - 1;
}

Expected<std::string> Probe::debug_info_of(Translation& translation, std::string_view preamble,
                                           const std::vector<Item>& items) {
  std::set<std::size_t> open;
  for (std::size_t i = 0; i < items.size(); ++i) open.insert(i);
  while (!open.empty()) {
    Question question{std::string(preamble), {}, true};
    for (const std::size_t i : open) {
      question.text += cat(line_of(i), items[i].text, '\n');
      question.addresses.push_back(items[i].address);
    }
    question.text += last_line;
    Answer answer = KBUILD_TRY(translation.ask(question));
    if (answer.succeeded) return std::move(answer.ptx);
    if (std::erase_if(open, [&](std::size_t i) { return is_refused(i, answer); }) == 0) break;
  }
  return "";
}

llvm::Error Probe::run(Translation& translation) {
  // A qualified lookup follows a using-directive only where the scope itself has no such name, so
  // asking in the wrong scope finds a decoy and is no error.
  std::string decoys;
  for (const std::string& kernel : scoped_kernels_)
    decoys += cat("__attribute__((device)) void ", kernel, "(::kbuild_probe::Absent*);");
  std::string preamble = cat(probe_types, in_namespace("kbuild_decoys", decoys));
  for (const std::string& scope : scopes_)
    preamble += in_namespace(scope, "using namespace ::kbuild_decoys;");

  for (;;) {
    Question question{preamble};
    std::string declarations;
    for (std::size_t i = 0; i < questions_.size(); ++i) {
      if (!questions_[i].facts.empty() && !questions_[i].declarations.empty())
        declarations += cat(line_of(i), questions_[i].declarations, '\n');
    }
    const auto undefine = [](const std::string& name) { return cat("#undef ", name, '\n'); };
    if (!declarations.empty())
      question.text +=
          KBUILD_TRY(translation.with_macros(join(hidden_macros_, "", undefine) + declarations));
    for (std::size_t i = 0; i < questions_.size(); ++i) {
      if (questions_[i].facts.empty()) continue;
      question.text += cat(line_of(i), "using kbuild_probe_", i, " = ::kbuild_probe::Probe<",
                           questions_[i].facts.front(), ">;\n");
      question.addresses.push_back(cat("&::kbuild_probe::probe<", i, ", kbuild_probe_", i, '>'));
    }
    if (question.addresses.empty()) return llvm::Error::success();
    question.text += last_line;
    const Answer run = KBUILD_TRY(translation.ask(question));
    if (run.succeeded && run.symbols.size() != question.addresses.size()) {
      return failure(
          "the compiler did not report the kernels' types; annotate them with KBUILD_KERNEL");
    }
    for (const std::string& symbol : run.symbols) {
      auto read = read_probe(symbol);
      if (read && read->first < questions_.size())
        questions_[read->first].answer = std::move(read->second);
    }
    if (run.succeeded) return llvm::Error::success();

    for (std::size_t i = 0; i < questions_.size(); ++i) {
      std::vector<std::string>& facts = questions_[i].facts;
      if (!facts.empty() && is_refused(i, run)) facts.erase(facts.begin());
    }
  }
}

}  // namespace kbuild::tool
