#include "launcher/launcher.hpp"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Threading.h>
#include <llvm/Support/raw_ostream.h>
#include <sys/resource.h>
#include <unistd.h>

#include "engine/shared_slots.hpp"
#include "launcher/linking.hpp"
#include "launcher/results.hpp"
#include "launcher/slices.hpp"
#include "launcher/statistics.hpp"
#include "launcher/whole_steps.hpp"

namespace kbuild::tool::launcher {
namespace {

struct Invocation {
  std::string nvcc;
  std::vector<std::string> words;
  std::string object_to_link;  ///< if not empty, it is written in place of the command's output
};

/// What has become of a command.
struct Report {
  Level level = Level::hit;
  std::string why;
  int status = 0;
  std::string messages;
  double seconds_from_cold = 0;
  std::vector<std::string> explanation;
};

/// Of this process and of those that it has waited for.
double processor_seconds() {
  double seconds = 0;
  for (const auto who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(who, &usage);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime})
      seconds += static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  }
  return seconds;
}

/// A cache may be on a disk that several machines use.
std::string slots_path(const CacheSettings& cache) {
  std::array<char, HOST_NAME_MAX + 1> machine{};
  gethostname(machine.data(), HOST_NAME_MAX);
  return cat(cache.folder, '/', signed_name(cat("slots-", machine.data())));
}

/// Outputs are renamed into place, which would replace a link or a device.
llvm::Error check_is_plain_file(const std::string& path) {
  namespace fs = llvm::sys::fs;
  const fs::file_type type = fs::get_file_type(path, false);
  if (path == "-" || (fs::exists(path) && type != fs::file_type::regular_file) ||
      type == fs::file_type::symlink_file)
    return failure("its output is no plain file");
  return llvm::Error::success();
}

llvm::Error write_output(const std::string& path, std::string_view bytes) {
  return replace_file(path, bytes, in_folder(parent_of(path), cat(".kbuild-", getpid(), ".tmp")));
}

/// As much of a plan as slices need.
Plan plan_for(const Recipe& recipe, const Places& places) {
  Plan plan;
  const std::string source = absolute_path(recipe.source);
  plan.sources = {{.root = parent_of(source), .relative = file_name_of(source)}};
  plan.views[plan.sources[0].root] = places.view();
  plan.flags.macros = recipe.host_flags.macros;
  plan.flags.line_info = recipe.has_lines();
  plan.flags.warnings_are_errors =
      llvm::is_contained(recipe.first(Stage::Role::cicc)->arguments, "--promote_warnings");
  return plan;
}

Expected<Product> build(Work& work, const Request& request, const Texts& texts, Report& report) {
  report.level = Level::whole_steps;
  report.why = texts.succeeded() ? request.why_not_sliced : "it has an error";
  if (report.why.empty()) {
    Expected<Product> sliced = build_in_slices(work, texts);
    if (sliced) report.level = Level::slices;
    if (sliced || sliced.errorIsA<Hindered>()) return sliced;
    report.why = toString(sliced.takeError());
  }
  Product product = KBUILD_TRY(build_in_whole_steps(work, texts));
  if (product.status != 0) report.why = "it has an error";
  return product;
}

/// The most that this source has ever taken with these flags.
double seconds_from_cold(Work& work, const Request& request) {
  const Step step{"command", absolute_path(work.recipe.source), {}, join(request.arguments, " ")};
  const std::optional<Demand> last = work.context.steps.last_demand(step);
  const double seconds = std::max(processor_seconds(), last ? last->seconds : 0);
  work.context.steps.note_demand(step, {seconds});
  return seconds;
}

Expected<Result> compile(Work& work, const Request& request, Results& results, Report& report) {
  const std::int64_t started = Snapshot::now();
  const Texts texts = KBUILD_TRY(preprocess_source(work));
  Product product = KBUILD_TRY(build(work, request, texts, report));
  report.status = product.status;
  Result result{std::move(product.bytes), work.places.masked(std::move(product.messages))};
  if (texts.succeeded()) result.dependencies = texts.dependencies;
  if (product.status != 0) return result;
  for (const auto& [name, text] : texts.files)
    llvm::append_range(result.recorded, work.places.spelt_in(text));
  result.locale = locale_of_messages();
  result.milliseconds = static_cast<std::uint64_t>(1000 * seconds_from_cold(work, request));
  results.store(result, started);
  return result;
}

Expected<Report> serve(Context context, Store& store, const Invocation& invocation,
                       const Request& request) {
  const Recipe recipe = KBUILD_TRY(Recipe::of(context, invocation.nvcc, invocation.words, request));
  for (const std::string& path : {recipe.output, recipe.depfile})
    KBUILD_CHECK(check_is_plain_file(path));
  const Places places(recipe);
  const Plan plan = plan_for(recipe, places);
  const Context planned{plan,          context.steps,    context.workspace, context.snapshot,
                        context.facts, context.scheduler};
  Work work(planned, recipe, places,
            KBUILD_TRY(nvcc::HostCompiler::at(planned, recipe.stages[0].arguments[0])));

  Report report;
  Results results(work);
  std::optional<Done<Result>> done = results.find();
  if (done) {
    work.explain("all of it", done->origin);
  } else {
    if (!store.staging_path()) return failure("the cache cannot be written");
    work.explain("compiled because " + results.why_missed());
    done = Done<Result>{KBUILD_TRY(compile(work, request, results, report))};
  }
  const Result& result = done->value;
  // The depfile comes first, so that no object is ever newer than the list of what it was made
  // from.
  if (!recipe.depfile.empty() && !result.dependencies.empty())
    KBUILD_CHECK(write_output(recipe.depfile, depfile_text(request, result.dependencies, places)));
  const bool is_linked = !invocation.object_to_link.empty();
  if (report.status == 0)
    KBUILD_CHECK(write_output(is_linked ? invocation.object_to_link : recipe.output, result.bytes));
  // nvcc says its own again as it links.
  report.messages =
      (is_linked && report.status == 0 ? "" : recipe.warnings) + places.unmasked(result.messages);
  report.seconds_from_cold = static_cast<double>(result.milliseconds) / 1000;
  report.explanation = work.explanation();
  return report;
}

Expected<Report> serve(const Invocation& invocation, const Settings& settings) {
  const Request request = KBUILD_TRY(Request::read(invocation.words));
  if (settings.cache.folder.empty()) return failure("there is no cache");
  for (const char* name : {"DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"}) {
    if (std::getenv(name) != nullptr) return failure(name, " is set");
  }
  std::unique_ptr<TokenSource> tokens = Jobserver::from_environment();
  llvm::consumeError(make_folders(settings.cache.folder));
  const std::string slots = slots_path(settings.cache);
  if (!tokens)
    tokens =
        std::make_unique<IdleCores>(slots, llvm::hardware_concurrency().compute_thread_count());

  Trace trace;
  Snapshot snapshot;
  FactsCache facts;
  Supervisor supervisor({}, {temporary_folder(), settings.cache.work_parent()});
  const auto warn = [](const std::string& text) {
    llvm::errs() << cat("kbuild: warning: ", text, '\n');
  };
  Store store(settings.cache, warn);
  Scheduler scheduler(settings.jobs, std::move(tokens), settings.remote_jobs);
  std::optional<remote::Client> remote;
  if (settings.server) remote.emplace(*settings.server, supervisor, scheduler, trace, warn);
  Steps steps(store, trace, own_executable, remote ? &*remote : nullptr);
  Workspace workspace(supervisor, slots);
  const Plan no_plan;
  Expected<Report> report =
      serve({no_plan, steps, workspace, snapshot, facts, scheduler}, store, invocation, request);
  store.trim();
  const std::optional<std::string> remote_summary = remote ? remote->finish() : std::nullopt;
  if (report && remote_summary) report->explanation.push_back(*remote_summary);
  if (!settings.trace_file.empty()) {
    const std::string json = trace.json(supervisor.peak_child_memory());
    if (llvm::Error error = update_output(settings.trace_file, json, Trace::json_start))
      warn(toString(std::move(error)));
  }
  return report;
}

Expected<Report> serve_and_link(const std::string& nvcc, const CompileAndLink& command,
                                const Settings& settings) {
  const WorkFolder folder = KBUILD_TRY(WorkFolder::create(temporary_folder()));
  const std::string object = in_folder(folder.path(), "source.o");
  Report report = KBUILD_TRY(serve({nvcc, command.compile_words(), object}, settings));
  if (report.status != 0) return report;
  std::vector<std::string> words = command.link_words(object);
  words.insert(words.begin(), nvcc);
  const double before = processor_seconds();
  Supervisor supervisor({}, {temporary_folder()});
  const Exit exit = KBUILD_TRY(supervisor.run({std::move(words)}));
  report.status = exit.status;
  report.messages += exit.output;
  report.seconds_from_cold += processor_seconds() - before;
  return report;
}

std::string explanation_of(const Report& report, const std::vector<std::string>& words) {
  static constexpr std::array levels{"a hit", "in slices", "in whole steps", "by nvcc itself"};
  const auto source =
      llvm::find_if(words, [](const std::string& word) { return word.ends_with(".cu"); });
  return cat("kbuild: ", source != words.end() ? *source + ": " : "",
             levels[static_cast<std::size_t>(report.level)], report.why.empty() ? "" : ", because ",
             report.why, '\n', artifacts::indented(join(report.explanation, "\n")));
}

}  // namespace

std::optional<int> launch(const std::string& nvcc, const std::vector<std::string>& words,
                          const Settings& settings) {
  const std::optional<CompileAndLink> both = CompileAndLink::of(words);
  Expected<Report> served =
      both ? serve_and_link(nvcc, *both, settings) : serve({nvcc, words}, settings);
  const Report report =
      served ? std::move(*served) : Report{Level::nvcc, toString(served.takeError())};
  llvm::errs() << cat(settings.explain ? explanation_of(report, words) : "", report.messages);
  Statistics::add(settings.cache.folder, report.level, report.why,
                  report.seconds_from_cold - processor_seconds());
  return report.level == Level::nvcc ? std::nullopt : std::optional(report.status);
}

}  // namespace kbuild::tool::launcher
