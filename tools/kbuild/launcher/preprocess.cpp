#include "launcher/preprocess.hpp"

#include <llvm/ADT/StringSet.h>

#include "backend/nvcc/lookups.hpp"
#include "support/replace.hpp"

namespace kbuild::tool::launcher {
namespace {

/// With view paths, and without the files that stages hand on.
nvcc::Lookups in_view(const nvcc::Lookups& found, Work& work, const std::string& scratch) {
  const Places& places = work.places;
  nvcc::Lookups lookups{.names = found.names, .has_markers = found.has_markers};
  for (nvcc::Lookups::File file : found.files_read) {
    if (!below(scratch, file.path).empty()) continue;
    if (places.is_by_other_way(file.path)) work.note_own_place();
    file.path = places.view_path(file.path);
    lookups.files_read.push_back(std::move(file));
  }
  for (const auto& [folder, name] : found.names_beside) {
    if (folder != scratch) lookups.names_beside.emplace(places.view_path(folder), name);
  }
  for (const std::string& name : found.names) {
    if (name.starts_with('/') && places.view_path(name) != name) work.note_own_place();
  }
  for (const std::string& name : work.recipe.host_flags.pre_includes) {
    if (name.starts_with('/')) continue;
    lookups.names.insert(name);
    lookups.names_beside.emplace(places.view_path(""), name);
  }
  return lookups;
}

Expected<Texts> preprocess_once(Work& work) {
  const std::vector<const Stage*> stages = work.recipe.all(Stage::Role::preprocess);
  auto runs = KBUILD_TRY(work.context.scheduler.map<PreprocessedText>(
      stages.size(), [&](std::size_t i) -> Expected<PreprocessedText> {
        return preprocess(work, *stages[i], KBUILD_TRY(work.folder_for(*stages[i], {})));
      }));
  Texts texts;
  llvm::StringSet<> listed;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    Outcome& outcome = texts.outcomes[stages[i]] = std::move(runs[i].outcome);
    if (outcome.succeeded && !stages[i]->outputs.empty())
      texts.files[stages[i]->outputs[0]] = std::move(outcome.files[0]);
    outcome.files.clear();
    for (Dependency& dependency : runs[i].dependencies) {
      if (listed.insert(dependency.path).second)
        texts.dependencies.push_back(std::move(dependency));
    }
  }
  return texts;
}

}  // namespace

Expected<PreprocessedText> preprocess(Work& work, Stage stage, const std::string& folder) {
  const Trace::Span span(work.context.steps.trace(), "preprocess", work.recipe.source);
  const std::string main_file = stage.arguments_for(folder).end()[-3];
  std::ranges::replace(stage.arguments, std::string("-c"), "-E");
  stage.outputs = {stage.arguments.back().substr(2)};
  llvm::append_range(stage.arguments, nvcc::Lookups::telling_flags());
  PreprocessedText run{KBUILD_TRY(work.run_in_place(stage, folder, ProgramRun::least_bytes))};
  nvcc::SearchList search = nvcc::SearchList::take_from(run.outcome.log);
  if (!run.outcome.succeeded) return run;
  for (std::vector<std::string>* dirs : {&search.dirs, &search.candidates}) {
    for (std::string& dir : *dirs) dir = work.places.view_path(dir);
  }
  const nvcc::Lookups lookups =
      in_view(nvcc::Lookups::take_from(run.outcome.files[0], main_file, false), work, folder);
  Reads reads{InputRecorder(work.context.snapshot, work.places.view())};
  nvcc::record_lookups(lookups, search, work.context, work.places.view(), reads);
  work.add_reads(reads);
  for (const nvcc::Lookups::File& file : lookups.files_read)
    run.dependencies.push_back({file.path, file.is_system});
  return run;
}

bool Texts::succeeded() const {
  return llvm::all_of(outcomes, [](const auto& one) { return one.second.succeeded; });
}

Expected<Texts> preprocess_source(Work& work) {
  const std::int64_t started = Snapshot::next_file_time();
  Texts texts = KBUILD_TRY(preprocess_once(work));
  // The files are looked at only after the run. If their folders have changed meanwhile, a second
  // run shows whether that mattered.
  if (!texts.succeeded() ||
      !have_paths_moved(work.reads().files.inputs(), work.places.view(), started))
    return texts;
  Texts again = KBUILD_TRY(preprocess_once(work));
  if (again.files != texts.files) {
    Reads doubt{InputRecorder(work.context.snapshot, work.places.view())};
    doubt.give_up("its folders kept changing while it was preprocessed");
    work.add_reads(doubt);
  }
  return again;
}

std::string depfile_text(const Request& request, const std::vector<Dependency>& dependencies,
                         const Places& places) {
  std::vector<std::string> paths;
  for (const auto& [path, is_system] : dependencies) {
    if (!is_system || request.lists_system_headers)
      paths.push_back(replaced(places.own_path(path), " ", "\\ "));
  }
  std::string text = cat(request.target, " : ", join(paths, " \\\n    "), '\n');
  for (const std::string& header : llvm::drop_begin(paths))
    text += request.adds_empty_rules ? cat('\n', header, ":\n") : "";
  return text;
}

}  // namespace kbuild::tool::launcher
