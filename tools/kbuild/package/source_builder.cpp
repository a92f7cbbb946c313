#include "package/source_builder.hpp"

#include "engine/manifest.hpp"
#include "package/hints.hpp"
#include "package/pipeline.hpp"
#include "support/text_file.hpp"

namespace kbuild::tool {
namespace {

// A guess at a source that has not been built before.
constexpr double seconds_of_headers = 0.5;
constexpr double seconds_of_byte = 5e-5;

Step step_of(const Source& source) { return {"source", source.path()}; }

/// A source that the cache does not have.
struct Task {
  std::size_t index;
  Manifest manifest;
  bool is_being_edited;
  double cost;
};

class SourceBuilder {
 public:
  SourceBuilder(std::span<const Route> routes, Console& console,
                const std::vector<std::string>& appendices)
      : routes_(routes),
        context_(routes[0].context),
        plan_(context_.plan),
        console_(console),
        appendices_(appendices),
        programs_(routes.size()),
        built_{std::vector<Outcome>(plan_.sources.size())} {}

  BuiltSources run() {
    std::vector<std::optional<Task>> tasks(plan_.sources.size());
    context_.scheduler.for_each(tasks.size(), [&](std::size_t i) { look_up(i, tasks[i]); });
    std::vector<Task*> queue;
    std::vector<std::vector<Compiler::Notice>> notices(routes_.size());
    double cost = 0;
    for (std::optional<Task>& task : tasks) {
      if (!task) continue;
      queue.push_back(&*task);
      const Source& source = plan_.sources[task->index];
      notices[source.subplan].push_back({&source, task->is_being_edited});
      cost += task->cost;
    }
    std::stable_sort(queue.begin(), queue.end(),
                     [](const Task* a, const Task* b) { return a->cost > b->cost; });
    console_.begin(queue.size(), cost);
    for (std::size_t i = 0; i < routes_.size(); ++i) routes_[i].compiler.prepare(notices[i]);
    context_.scheduler.for_each(queue.size(), [&](std::size_t i) { compile(*queue[i]); });
    console_.end();
    return std::move(built_);
  }

 private:
  void depend_on(const Source& source, const std::vector<Input>& inputs, bool settled) {
    const View& view = plan_.view_of(source);
    const std::lock_guard lock(mutex_);
    Dependencies& dependencies = built_.dependencies;
    dependencies.are_settled = dependencies.are_settled && settled;
    dependencies.files.insert(source.path());
    for (const Input& input : inputs) {
      if (input.state.kind == FileState::Kind::file)
        dependencies.files.insert(view.real(input.path));
    }
  }

  Expected<Key> identify_programs(Compiler& compiler) {
    Key key;
    key.keep_text();
    key.add("the back end", std::string(compiler.name()));
    KBUILD_CHECK(compiler.identify(key));
    return key.add("ptxas", context_.steps.program(plan_.toolkit.ptxas), plan_.ptxas_version);
  }

  void look_up(std::size_t index, std::optional<Task>& task) {
    const Source& source = plan_.sources[index];
    const Trace::Span span(context_.steps.trace(), "look-up", source.relative);
    Outcome& outcome = built_.outcomes[index];
    outcome.source = &source;
    if (llvm::Error error = check_source(source)) {
      depend_on(source, {}, true);
      return outcome.product.fail("cannot be built", "error: " + toString(std::move(error)));
    }
    const Route& route = routes_[source.subplan];
    auto programs =
        programs_[source.subplan].get([&] { return identify_programs(route.compiler); });
    if (!programs)
      return outcome.product.fail("could not be compiled",
                                  "error: " + toString(programs.takeError()));
    Manifest manifest = manifest_of(route, **programs, index);
    const Step place{"latest build", "", Key().add("source", source.path(), plan_.package)};
    const Key key = Key(manifest.key()).add("kbuild itself", context_.steps.tool());
    const std::optional<Key> latest = context_.steps.exchange_note(place, key);
    // The files that --keep asks for come of compiling.
    if (auto hit =
            route.context.plan.flags.keep_dir.empty() ? manifest.find<Product>() : std::nullopt) {
      depend_on(source, hit->inputs, true);
      outcome.product = std::move(hit->value);
      outcome.origin = hit->origin;
      return;
    }
    const auto changed = latest ? key.differences(*latest) : std::vector<std::string>();
    outcome.why_built =
        changed.empty() ? manifest.explain_miss() : join(changed, " and ") + " changed";
    const auto last = context_.steps.last_demand(step_of(source));
    const auto bytes = static_cast<double>(context_.snapshot.get(source.path()).text.size());
    const double seconds = last ? last->seconds : seconds_of_headers + bytes * seconds_of_byte;
    task.emplace(Task{index, std::move(manifest), !changed.empty(), seconds});
  }

  /// The short cut past all of a source's steps. `key` identifies the back end and the assembler.
  Manifest manifest_of(const Route& route, Key key, std::size_t index) {
    const Plan& plan = route.context.plan;
    const Source& source = plan_.sources[index];
    add_flags(key, plan, plan.view_of(source))
        .add("the flags for ptxas", plan.flags.ptxas, plan.flags.entries)
        .add("the source", source.relative, context_.snapshot.get(source.path()).state)
        .add("the architectures", plan.images)
        .add("the exports", appendices_[index])
        .add("the contracts", plan.contracts)
        .add("--only", plan.only_for(source), plan.only.empty() ? "" : plan.package,
             plan.lists_only, plan.further_values);
    std::vector<std::string> programs = route.compiler.programs();
    std::erase(programs, "");  // clang has no front end of its own
    if (plan.flags.records_paths() || !plan.flags.named.contents.empty()) programs.clear();
    if (!programs.empty()) programs.push_back(plan.toolkit.ptxas);
    return {context_.steps,
            context_.snapshot,
            plan.view_of(source),
            {"source", source.relative, std::move(key)},
            std::move(programs)};
  }

  llvm::Error check_source(const Source& source) {
    const Snapshot::File& file = context_.snapshot.get(source.path());
    if (file.state.contents == Hash{}) KBUILD_TRY(read_file(source.path()));
    if (has_wide_encoding(file.text)) return failure(wide_encoding_message(source.path()));
    const auto twins =
        std::equal_range(plan_.sources.begin(), plan_.sources.end(), source,
                         [](const Source& a, const Source& b) { return a.module < b.module; });
    if (twins.second - twins.first > 1) {
      return failure(display_path(twins.first[0].path()), " and ",
                     display_path(twins.first[1].path()), " are both the module ", source.module,
                     "; rename one, or give a --root above both");
    }
    return llvm::Error::success();
  }

  void compile(Task& task) {
    const Source& source = plan_.sources[task.index];
    const Route& route = routes_[source.subplan];
    const View& view = plan_.view_of(source);
    Outcome& outcome = built_.outcomes[task.index];
    Product& product = outcome.product;
    Reads reads{InputRecorder(context_.snapshot, view)};
    reads.note(FileFacts::of_definitions(route.context.plan.flags.macros));
    reads.files.look_up("src", source.relative);
    const std::int64_t started = Snapshot::now();
    if (auto made =
            run_pipeline(route.context, route.compiler, source, appendices_[task.index], reads)) {
      product = std::move(*made);
      context_.steps.note_demand(step_of(source),
                                 {1e-9 * static_cast<double>(Snapshot::now() - started)});
    } else {
      product.fail("could not be compiled", "error: " + toString(made.takeError()));
    }
    if (!product.failure.empty()) explain_failure(context_, source, product);

    std::vector<Input> inputs = reads.files.inputs();
    const auto changed = first_unsettled(inputs, context_.snapshot, view, started);
    depend_on(source, inputs, !changed && !reads.lacks_files);
    if (const auto twins = first_twins(inputs, context_.snapshot, view))
      reads.why_unrepeatable = twins;
    for (Input& input : inputs) {
      if (route.context.plan.flags.records_paths())
        input.modified_at = context_.snapshot.get(view.real(input.path)).modified_at;
    }
    if (changed) {
      product.diagnostics.push_back(
          {.message = cat("kbuild: warning: ", display_path(*changed),
                          " changed while it was being compiled; build again")});
    } else if (reads.why_unrepeatable) {
      outcome.why_built = *reads.why_unrepeatable;
    } else if (product.failure.empty()) {
      task.manifest.store(product, std::move(inputs));
    }
    console_.advance(
        cat(display_path(source.path()), " (", route.compiler.name(),
            "): ", product.failure.empty() ? counted(product.kernels.size(), "kernel") : "failed"),
        task.cost);
  }

  std::span<const Route> routes_;
  const Context& context_;
  const Plan& plan_;
  Console& console_;
  const std::vector<std::string>& appendices_;
  std::vector<Lazy<Key>> programs_;  // by route
  std::mutex mutex_;                 // for the dependencies
  BuiltSources built_;
};

}  // namespace

BuiltSources build_sources(std::span<const Route> routes, Console& console,
                           const std::vector<std::string>& appendices) {
  return SourceBuilder(routes, console, appendices).run();
}

}  // namespace kbuild::tool
