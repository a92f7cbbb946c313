#include "driver/source_builder.hpp"

#include "driver/pipeline.hpp"
#include "driver/source_cache.hpp"
#include "scan/dialect.hpp"
#include "scan/tokens.hpp"

namespace kbuild::tool {
namespace {

struct Choice {
  Backend backend;
  std::string why;
};

/// A source that the cache does not have.
struct Task {
  std::size_t index;
  SourceCache cache;
  Choice choice;
  double cost;
  std::optional<IncludeGraph> graph;
};

class SourceBuilder {
 public:
  SourceBuilder(Session& session, const std::vector<std::string>& appendices,
                Dependencies& dependencies)
      : session_(session),
        plan_(session.plan()),
        appendices_(appendices),
        dependencies_(dependencies),
        command_line_(FileFacts::of(as_directives(plan_.flags.macros))),
        nvcc_(session),
        nvrtc_(session),
        outcomes_(plan_.sources.size()) {}

  std::vector<Outcome> run() {
    std::vector<std::optional<Task>> tasks(outcomes_.size());
    session_.scheduler.for_each(tasks.size(), [&](std::size_t i) { look_up(i, tasks[i]); });
    std::vector<Task*> queue;
    double cost = 0;
    for (std::optional<Task>& task : tasks) {
      if (task) queue.push_back(&*task);
      if (task) cost += task->cost;
    }
    std::stable_sort(queue.begin(), queue.end(),
                     [](const Task* a, const Task* b) { return a->cost > b->cost; });
    session_.console.begin(queue.size(), cost);
    session_.scheduler.for_each(queue.size(), [&](std::size_t i) { compile(*queue[i]); });
    session_.console.end();
    return std::move(outcomes_);
  }

 private:
  /// Only a few tasks keep theirs, so that memory does not grow with the number of sources.
  IncludeGraph graph_of(const Source& source) {
    const Trace::Span span(session_.trace, "scan", source.relative);
    return follow_includes(Mounts::view_path(source), session_.mounts(source), session_.snapshot,
                           session_.facts);
  }

  void depend_on(const Source& source, const std::vector<Input>& inputs, bool settled) {
    const Mounts& mounts = session_.mounts(source);
    const std::lock_guard lock(mutex_);
    dependencies_.are_settled = dependencies_.are_settled && settled;
    dependencies_.files.insert(source.path());
    for (const Input& input : inputs) {
      if (input.state.kind == FileState::Kind::file)
        dependencies_.files.insert(mounts.real(input.path));
    }
  }

  void look_up(std::size_t index, std::optional<Task>& task) {
    const Source& source = plan_.sources[index];
    const Trace::Span span(session_.trace, "look-up", source.relative);
    Outcome& outcome = outcomes_[index];
    outcome.source = &source;
    if (llvm::Error error = check_source(source)) {
      depend_on(source, {}, true);
      return outcome.product.fail("cannot be built", "error: " + toString(std::move(error)));
    }
    SourceCache cache(session_, source, appendices_[index]);
    if (auto hit = cache.find()) {
      depend_on(source, hit->inputs, true);
      outcome = {&source, std::move(hit->product), true};
      return;
    }
    const SourceCache::Miss miss = cache.explain_miss();
    outcome.why_built = miss.why;
    if (plan_.backend != Backend::nvcc && plan_.flags.nvcc_only.empty() && nvrtc_.is_available())
      nvrtc_.warm_up();
    IncludeGraph graph = graph_of(source);
    auto choice = choose_backend(source, graph);
    if (!choice)
      return outcome.product.fail("could not be compiled",
                                  "error: " + toString(choice.takeError()));
    if (choice->backend == Backend::nvrtc) nvrtc_.expect(graph, miss.was_built_before);
    // In bytes of header, roughly: the source's own text is where code is generated.
    const std::size_t cost = graph.bytes + 50 * graph.users[0].contents->text.size() +
                             (choice->backend == Backend::nvcc ? 3'000'000 : 200'000);
    task.emplace(Task{index, std::move(cache), std::move(*choice), static_cast<double>(cost)});
    if (++misses_ <= session_.scheduler.jobs()) task->graph = std::move(graph);
  }

  llvm::Error check_source(const Source& source) {
    const Snapshot::File& file = session_.snapshot.get(source.path());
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

  static std::string wide_encoding_message(const std::string& path) {
    return display_path(path) +
           " is UTF-16 or UTF-32 text, which CUDA's compilers cannot read; save it as UTF-8";
  }

  Expected<Choice> choose_backend(const Source& source, const IncludeGraph& graph) {
    if (plan_.backend) return Choice{*plan_.backend, "--backend names it"};
    if (!plan_.flags.nvcc_only.empty())
      return Choice{Backend::nvcc, cat("only nvcc knows the flag ", plan_.flags.nvcc_only)};
    if (!nvrtc_.is_available()) return Choice{Backend::nvcc, "the toolkit has no NVRTC"};
    const auto doubt = KBUILD_TRY(find_doubt(graph, command_line_, [&](const std::string& macro) {
      return nvcc_.defines(source, macro);
    }));
    if (doubt) return Choice{Backend::nvcc, *doubt};
    return Choice{Backend::nvrtc, "nothing in it needs nvcc"};
  }

  Expected<Product> compile_as_chosen(const Task& task, const IncludeGraph& graph,
                                      InputRecorder& inputs) {
    const Source& source = plan_.sources[task.index];
    const auto run_on = [&](Compiler& compiler, const std::string& why) -> Expected<Product> {
      Product product = KBUILD_TRY(
          run_pipeline(session_, compiler, source, graph, appendices_[task.index], inputs));
      product.why_backend = why;
      return product;
    };
    if (task.choice.backend == Backend::nvcc) return run_on(nvcc_, task.choice.why);
    Product product = KBUILD_TRY(run_on(nvrtc_, task.choice.why));
    if (!product.failure.starts_with("failed to compile") || plan_.backend || !nvcc_.is_available())
      return product;
    const auto error =
        llvm::find_if(product.diagnostics, [](const Diagnostic& one) { return !one.is_warning(); });
    return run_on(nvcc_,
                  "NVRTC could not compile it" +
                      (error == product.diagnostics.end() ? "" : cat(" (", error->message, ')')));
  }

  /// Why the product would not be sure to come out the same from the same inputs.
  std::optional<std::string> why_uncacheable(const IncludeGraph& graph, Backend backend) const {
    if (command_line_.tells_time()) return "a -D flag uses the date or the time";
    for (const IncludeGraph::File& file : graph.users) {
      if (file.facts->tells_time()) return "it uses the date or the time, so it is never cached";
      if (file.facts->computes_test ||
          (file.facts->computes_include && backend == Backend::nvrtc)) {
        return "it names a header by a macro, so it is never cached";
      }
    }
    return std::nullopt;
  }

  void compile(Task& task) {
    const Source& source = plan_.sources[task.index];
    const Mounts& mounts = session_.mounts(source);
    Outcome& outcome = outcomes_[task.index];
    Product& product = outcome.product;
    const IncludeGraph graph = task.graph ? std::move(*task.graph) : graph_of(source);
    InputRecorder recorder = graph.inputs;
    const std::int64_t started = Snapshot::now();
    if (auto made = compile_as_chosen(task, graph, recorder)) {
      product = std::move(*made);
    } else {
      product.backend = task.choice.backend;
      product.fail("could not be compiled", "error: " + toString(made.takeError()));
    }
    for (const IncludeGraph::File& file : graph.users) {
      if (product.failure.empty() || !has_wide_encoding(file.contents->text)) continue;
      product.diagnostics = {
          {.message = "error: " + wide_encoding_message(mounts.real(file.path))}};
    }

    std::vector<Input> inputs = recorder.inputs();
    const auto changed = llvm::find_if(inputs, [&](const Input& input) {
      return !session_.snapshot.held_still(mounts.real(input.path), started);
    });
    const bool lacks_headers =
        product.backend == Backend::nvrtc &&
        llvm::any_of(graph.users, [](const auto& file) { return file.facts->computes_include; });
    depend_on(source, inputs, changed == inputs.end() && !lacks_headers);
    if (changed != inputs.end()) {
      product.diagnostics.push_back(
          {.message = cat("kbuild: warning: ", display_path(mounts.real(changed->path)),
                          " changed while it was being compiled; build again")});
    } else if (const auto why = why_uncacheable(graph, product.backend)) {
      outcome.why_built = *why;
    } else if (product.failure.empty()) {
      task.cache.store(product, std::move(inputs));
    }
    session_.console.advance(
        cat(display_path(source.path()), " (", backend_name(product.backend),
            "): ", product.failure.empty() ? counted(product.kernels.size(), "kernel") : "failed"),
        task.cost);
  }

  Session& session_;
  const Plan& plan_;
  const std::vector<std::string>& appendices_;
  std::mutex mutex_;  // for the dependencies
  Dependencies& dependencies_;
  std::atomic<unsigned> misses_ = 0;
  FileFacts command_line_;
  Nvcc nvcc_;
  Nvrtc nvrtc_;
  std::vector<Outcome> outcomes_;
};

}  // namespace

std::vector<Outcome> build_sources(Session& session, const std::vector<std::string>& appendices,
                                   Dependencies& dependencies) {
  return SourceBuilder(session, appendices, dependencies).run();
}

}  // namespace kbuild::tool
