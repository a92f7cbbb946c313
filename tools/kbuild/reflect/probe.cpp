#include "reflect/probe.hpp"

#include "compile/diagnostics.hpp"

namespace kbuild::tool {
namespace {

constexpr std::string_view probe_file = "kbuild-probe";

/// `a::b` as `namespace a { namespace b { body } }`.
std::string in_namespace(const std::string& scope, std::string body) {
  const std::vector<std::string_view> names = artifacts::split(scope, ":");
  for (const std::string_view name : llvm::reverse(names)) {
    body = cat("namespace ", name, " { ", body, " }");
  }
  return body + '\n';
}

}  // namespace

std::size_t Probe::ask(std::vector<std::string> expressions) {
  std::erase_if(expressions,
                [](const std::string& text) { return text.find('?') != std::string::npos; });
  for (std::string& text : expressions) text = cat("KBUILD_DETAIL_PARAMS(", text, ')');
  questions_.push_back({std::move(expressions)});
  return questions_.size() - 1;
}

std::size_t Probe::ask_in_scope(const std::string& scope, const std::string& kernel) {
  scopes_.insert(scope);
  scoped_kernels_.insert(kernel);
  const std::string name = cat(scope.empty() ? "" : "::", scope, "::", kernel);
  questions_.push_back({{cat("KBUILD_DETAIL_PARAMS(", name, "), KBUILD_DETAIL_ID(", name, ')')}});
  return questions_.size() - 1;
}

llvm::Error Probe::run(Compiler& compiler, Job job) {
  // A qualified lookup follows a using-directive only where the scope itself has no such name, so
  // asking in the wrong scope finds a decoy and is no error.
  std::string decoys;
  for (const std::string& kernel : scoped_kernels_)
    decoys += cat("__device__ void ", kernel, "(::kbuild::record::Absent*);");
  std::string preamble =
      cat(job.appendix, "#include <kbuild/kernel.cuh>\n", in_namespace("kbuild_decoys", decoys));
  for (const std::string& scope : scopes_)
    preamble += in_namespace(scope, "using namespace ::kbuild_decoys;");

  for (;;) {
    job.appendix = preamble;
    job.probes.clear();
    for (std::size_t i = 0; i < questions_.size(); ++i) {
      if (questions_[i].facts.empty()) continue;
      job.appendix += cat("#line ", i + 1, " \"", probe_file, "\"\nusing kbuild_probe_", i,
                          " = ::kbuild::record::Probe<", questions_[i].facts.front(), ">;\n");
      job.probes.push_back(cat("&::kbuild::record::probe<", i, ", kbuild_probe_", i, '>'));
    }
    if (job.probes.empty()) return llvm::Error::success();
    job.appendix += "#line 1 \"kbuild-probe-end\"\n";
    const Compilation run = KBUILD_TRY(compiler.compile(job));
    if (run.succeeded && run.probe_symbols.size() != job.probes.size()) {
      return failure(
          "the compiler did not report the kernels' types; annotate them with KBUILD_KERNEL");
    }
    for (const std::string& symbol : run.probe_symbols) {
      auto read = read_probe(symbol);
      if (read && read->first < questions_.size())
        questions_[read->first].answer = std::move(read->second);
    }
    if (run.succeeded) return llvm::Error::success();

    std::set<std::size_t> refused;
    for (const Diagnostic& diagnostic : parse_diagnostics(run.log)) {
      if (diagnostic.path == probe_file && !diagnostic.is_warning())
        refused.insert(diagnostic.line - 1);
    }
    // An error elsewhere, as inside a template that a question set off, could be anyone's.
    for (std::size_t i = 0; i < questions_.size(); ++i) {
      std::vector<std::string>& facts = questions_[i].facts;
      if (!facts.empty() && (refused.empty() || refused.contains(i))) facts.erase(facts.begin());
    }
  }
}

}  // namespace kbuild::tool
