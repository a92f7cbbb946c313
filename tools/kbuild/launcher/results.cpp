#include "launcher/results.hpp"

#include "backend/nvcc/commands.hpp"
#include "launcher/host_compilation.hpp"

namespace kbuild::tool::launcher {
namespace {

std::vector<std::string> programs_of(const Work& work) {
  NameSet paths{work.host.front_end, nvcc::Commands{work.recipe.environment}.libdevice()};
  for (const Stage& stage : work.recipe.stages) paths.insert(stage.arguments[0]);
  paths.erase("");
  std::vector<std::string> programs(paths.begin(), paths.end());
  llvm::sort(programs,
             [](const auto& a, const auto& b) { return file_name_of(a) < file_name_of(b); });
  return programs;
}

}  // namespace

Results::Results(Work& work) : work_(work) {
  const Recipe& recipe = work.recipe;
  portable_.keep_text();
  add_host_compiler(portable_, work).add("the toolkit's headers", work.places.toolkit_folders());
  for (const std::string& program : programs_of(work))
    portable_.add("a program", work.context.steps.program(program));
  for (const Stage& stage : recipe.stages) portable_.add("a command", work.places.portable(stage));
  portable_.add(
      "the source",
      work.context.snapshot.get(work.places.view().real(work.places.view_path(recipe.source)))
          .state);
  own_ = portable_;
  own_.add("the places", work.places.view().links, environment_variable("PWD"),
           real_path(recipe.source), recipe.output);
}

Manifest Results::manifest(const Key& key, bool is_shared, Snapshot& snapshot) const {
  const Context& context = work_.context;
  // Line information has the times of this machine's files.
  const bool may_share = is_shared && !work_.recipe.has_lines();
  return {context.steps,
          snapshot,
          work_.places.view(),
          {"command", work_.recipe.source, key},
          may_share ? programs_of(work_) : std::vector<std::string>()};
}

bool Results::fits(const Result& result) const {
  const auto is_here = [&](const View::Link& link) {
    return llvm::is_contained(work_.places.view().links, link);
  };
  return llvm::all_of(result.recorded, is_here) &&
         (result.messages.empty() || result.locale == locale_of_messages());
}

std::optional<Done<Result>> Results::find() {
  Snapshot states(false);
  for (const bool is_shared : {false, true}) {
    for (const Key* key : {&own_, &portable_}) {
      Manifest candidates = manifest(*key, is_shared, is_shared ? work_.context.snapshot : states);
      auto hit = candidates.find<Result>();
      if (hit && fits(hit->value)) return Done<Result>{std::move(hit->value), hit->origin};
      if (why_missed_.empty() && !candidates.is_empty()) why_missed_ = candidates.explain_miss();
    }
  }
  if (why_missed_.empty()) why_missed_ = "the source or its flags are new to the cache";
  return std::nullopt;
}

void Results::store(const Result& result, std::int64_t started) {
  Snapshot& snapshot = work_.context.snapshot;
  const View& view = work_.places.view();
  std::vector<Input> inputs = work_.reads().files.inputs();
  std::optional<std::string> doubt = work_.reads().why_unrepeatable;
  if (!doubt) doubt = first_twins(inputs, snapshot, view);
  if (const auto changed = first_unsettled(inputs, snapshot, view, started))
    doubt = display_path(*changed) + " changed meanwhile";
  if (doubt) return work_.explain("only its steps are kept: " + *doubt);
  if (work_.recipe.has_lines()) {
    for (Input& input : inputs) input.modified_at = snapshot.get(view.real(input.path)).modified_at;
  }
  const std::string source = work_.places.view_path(work_.recipe.source);
  const bool records_source = llvm::any_of(
      result.recorded, [&](const View::Link& link) { return !below(link.name, source).empty(); });
  const bool is_own = work_.has_own_place() || work_.recipe.has_lines() || records_source;
  manifest(is_own ? own_ : portable_, true, snapshot).store(result, std::move(inputs));
}

}  // namespace kbuild::tool::launcher
