#include "driver/exports.hpp"

namespace kbuild::tool {
namespace {

/// Of `ns::sum<float, 256>`, or of a cast of it.
std::string kernel_identifier(llvm::StringRef expression) {
  std::string last;
  int depth = 0;
  while (!expression.empty()) {
    const llvm::StringRef word = expression.take_while(artifacts::is_word_char);
    if (depth == 0 && !word.empty()) last = word.str();
    if (expression[0] == '<') ++depth;
    if (expression[0] == '>') --depth;
    expression = expression.drop_front(std::max<std::size_t>(word.size(), 1));
  }
  return last;
}

/// Higher is surer; 0 is not at all.
int certainty(const IncludeGraph& graph, const std::string& kernel) {
  int best = 0;
  for (const IncludeGraph::File& file : graph.users) {
    const bool is_source = &file == graph.users.data();
    if (file.facts->identifiers.contains(kernel)) best = std::max(best, is_source ? 2 : 1);
    if (file.facts->kernels.contains(kernel)) best = std::max(best, is_source ? 4 : 3);
  }
  return best;
}

}  // namespace

Expected<std::vector<std::string>> place_exports(Session& session) {
  const Plan& plan = session.plan();
  std::vector<std::string> appendices(plan.sources.size());
  if (plan.exports.empty()) return appendices;

  std::vector<std::vector<int>> scores(plan.exports.size(), std::vector<int>(plan.sources.size()));
  session.scheduler.for_each(plan.sources.size(), [&](std::size_t i) {
    const Source& source = plan.sources[i];
    const IncludeGraph graph = follow_includes(Mounts::view_path(source), session.mounts(source),
                                               session.snapshot, session.facts);
    for (std::size_t e = 0; e < scores.size(); ++e)
      scores[e][i] = certainty(graph, kernel_identifier(plan.exports[e].kernel));
  });
  for (std::size_t e = 0; e < scores.size(); ++e) {
    const Export& wanted = plan.exports[e];
    const int best = *std::max_element(scores[e].begin(), scores[e].end());
    if (best == 0 && plan.sources.size() > 1) {
      return failure("no source declares the kernel '", kernel_identifier(wanted.kernel),
                     "' of --export ", wanted.kernel, "; check its spelling");
    }
    for (std::size_t i = 0; i < appendices.size(); ++i) {
      if (scores[e][i] != best) continue;
      if (appendices[i].empty()) appendices[i] = "#include <kbuild/kernel.cuh>\n";
      appendices[i] += cat("#line ", e + 1, " \"--export\"\nKBUILD_DETAIL_ANNOTATE(\"", wanted.name,
                           "\", \"\", ", wanted.kernel, ");\n");
    }
  }
  return appendices;
}

}  // namespace kbuild::tool
