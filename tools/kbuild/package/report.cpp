#include "package/report.hpp"

#include <llvm/Support/FormatVariadic.h>

#include <map>

namespace kbuild::tool {
namespace {

void note_spills(Console& console, const Outcome& outcome) {
  for (const Product::Kernel& kernel : outcome.product.kernels) {
    for (const artifacts::Entry& entry : kernel.info.entries) {
      if (entry.resources.spill_stores == 0) continue;
      console.diagnostic(cat(display_path(outcome.source->path()), ": note: ", kernel.function,
                             " spills ", entry.resources.spill_stores, " bytes of registers on ",
                             entry.arch.name(), ", where it has ", entry.resources.registers));
    }
  }
}

void explain(Console& console, const Outcome& outcome) {
  if (!outcome.was_cached() && outcome.why_built.empty()) return;
  const std::string found =
      outcome.origin == Origin::remote_cache ? "found in the remote cache" : "cached";
  console.line(cat(display_path(outcome.source->path()), ": ",
                   outcome.was_cached() ? found : "built because " + outcome.why_built));
  for (const std::string& line : outcome.product.explanation) console.line("  " + line);
}

/// An edit to such a source compiles all of it, which should surprise nobody.
void list_whole_sources(Console& console, const std::vector<Outcome>& outcomes) {
  std::map<std::string, std::vector<const Source*>> by_reason;
  for (const Outcome& outcome : outcomes) {
    if (outcome.product.failure.empty() && !outcome.product.why_whole.empty())
      by_reason[outcome.product.why_whole].push_back(outcome.source);
  }
  for (const auto& [reason, sources] : by_reason) {
    const std::string others =
        sources.size() > 1 ? " and " + counted(sources.size() - 1, "other source") : "";
    console.line(cat("kbuild: ", display_path(sources[0]->path()), others,
                     " could not be sliced, because ", reason));
  }
}

}  // namespace

bool report(const Context& context, Console& console, const std::vector<Outcome>& outcomes,
            bool explains) {
  const std::string working_folder = real_path(".");
  std::size_t built = 0, cached = 0, failed = 0, unselected = 0;
  for (const Outcome& outcome : outcomes) {
    const Product& product = outcome.product;
    const std::string path = display_path(outcome.source->path());
    if (explains) explain(console, outcome);
    for (const Diagnostic& diagnostic : product.diagnostics) {
      console.diagnostic(render(diagnostic, context.plan.view_of(*outcome.source), context.snapshot,
                                working_folder));
    }
    note_spills(console, outcome);
    if (!product.failure.empty()) console.diagnostic(cat("kbuild: ", path, ' ', product.failure));
    failed += product.failure.empty() ? 0 : 1;
    (outcome.was_cached() ? cached : built) += product.kernels.size();
    unselected += product.unselected.size();
  }
  console.line(cat("kbuild: ", counted(built, "kernel"), " built, ", cached, " cached, ",
                   unselected != 0 ? cat(unselected, " left as they were, ") : "",
                   counted(failed, "source"), " failed, in ",
                   llvm::formatv("{0:f2}", context.steps.trace().seconds()).str(), " s"));
  list_whole_sources(console, outcomes);
  return failed == 0;
}

std::string failure_report(const Context& context, const Outcome& outcome,
                           const std::string& rebuild_command) {
  std::string report = cat(outcome.source->relative, ' ', outcome.product.failure, '\n');
  for (const Diagnostic& diagnostic : outcome.product.diagnostics) {
    if (diagnostic.is_warning()) continue;
    report += artifacts::indented(render(diagnostic, context.plan.view_of(*outcome.source),
                                         context.snapshot, outcome.source->root));
  }
  return cat(report, "  rebuild with: ", rebuild_command, '\n');
}

}  // namespace kbuild::tool
