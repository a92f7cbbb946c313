#include "package/driver.hpp"

#include <csignal>
#include <deque>

#include "backend/nvcc/nvcc.hpp"
#include "backend/nvrtc/nvrtc.hpp"
#include "package/exports.hpp"
#include "package/hints.hpp"
#include "package/last_builds.hpp"
#include "package/package.hpp"
#include "package/report.hpp"
#include "package/stamp.hpp"
#include "package/stand_ins.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Arch;

constexpr std::string_view has_no_kernel = "has no kernel";
constexpr std::string_view how_to_instantiate =
    "a template becomes a kernel once it is instantiated: with KBUILD_KERNEL_AS(name, \"\", "
    "kernel<args>), "
    "with --export 'name=kernel<args>', or explicitly";

Expected<std::vector<Arch>> choose_images(const Plan& plan, Console& console,
                                          const ToolkitFacts& toolkit) {
  std::string list = plan.archs;
  const bool asks_driver = list.empty() || list.find("native") != std::string::npos;
  const std::vector<Arch> native = asks_driver ? visible_archs() : std::vector<Arch>();
  const bool relocatable = plan.flags.relocatable;
  if (list.empty() && native.empty() && !toolkit.archs.empty()) {
    // The oldest that current toolkits still build for without complaint.
    list = std::max(toolkit.archs.front(), Arch{Arch::Code::cubin, 75}).as(Arch::Code::ptx).name();
    console.diagnostic(cat("kbuild: note: no GPU is visible, so this builds portable PTX (", list,
                           "), which the driver compiles at load; name your GPUs with --arch"));
  }
  auto images = artifacts::parse_arch_list(list.empty() ? "native" : list, toolkit.archs, native);
  if (!images) return usage_error(images.problem().message);
  if (plan.lists_only && !relocatable) return Plan{.images = *images}.targets();
  // The driver cannot link at load, so relocatable code has only cubins.
  if (relocatable) std::erase_if(*images, std::mem_fn(&Arch::is_ptx));
  if (images->empty())
    return usage_error("relocatable code is linked into cubins, so --arch must name one, as in 90");
  return std::move(*images);
}

llvm::Error check_entries(const Plan& plan, const std::vector<Outcome>& outcomes) {
  NameSet missing(plan.flags.entries.begin(), plan.flags.entries.end());
  for (const auto& outcome : outcomes) {
    if (!outcome.product.failure.empty() || !plan.only.empty()) return llvm::Error::success();
    for (const Product::Kernel& kernel : outcome.product.kernels) {
      for (const artifacts::Entry& entry : kernel.info.entries) missing.erase(entry.symbol);
    }
  }
  if (missing.empty()) return llvm::Error::success();
  return failure("the compiler flag -e names ", *missing.begin(), ", which is no kernel's symbol; ",
                 "give a mangled name, or pick kernels by their own names with --only");
}

llvm::Error check_contracts(const Plan& plan, const std::vector<Outcome>& outcomes) {
  for (const GivenContract& given : plan.contracts) {
    const auto may_have_used = [&](const Outcome& outcome) {
      return !outcome.product.failure.empty() ||
             llvm::is_contained(outcome.product.used_contracts, given.name);
    };
    if (llvm::any_of(outcomes, may_have_used)) continue;
    return failure("--contract names ", given.name, ", which is no kernel or family of these ",
                   "sources; check its spelling, and that a template is instantiated");
  }
  return llvm::Error::success();
}

void note_missing_kernels(const Context& context, std::vector<Outcome>& outcomes) {
  const auto is_empty = [](const Outcome& outcome) {
    return outcome.product.failure.empty() && outcome.product.kernels.empty() &&
           outcome.product.unselected.empty();
  };
  const bool all_empty = llvm::all_of(outcomes, is_empty);
  for (Outcome& outcome : outcomes) {
    if (!is_empty(outcome)) continue;
    const std::string text = cat("no kernel was found in ", display_path(outcome.source->path()),
                                 "; ", how_to_instantiate);
    if (all_empty) {
      outcome.product.fail(std::string(has_no_kernel), "error: " + text);
    } else if (!context.plan.flags.relocatable && context.plan.flags.entries.empty()) {
      outcome.product.diagnostics.push_back({.message = "warning: " + text});
    }
  }
}

/// Holds off Ctrl-C, so that a package's folder is changed wholly or not at all.
class DeferredInterrupts {
 public:
  DeferredInterrupts() {
    for (std::size_t i = 0; i < signals.size(); ++i)
      earlier_[i] = std::signal(signals[i], [](int caught) { pending = caught; });
  }
  ~DeferredInterrupts() {
    for (std::size_t i = 0; i < signals.size(); ++i) std::signal(signals[i], earlier_[i]);
    if (pending != 0) std::raise(pending);
  }

 private:
  static constexpr std::array signals{SIGINT, SIGTERM};
  static inline volatile std::sig_atomic_t pending = 0;
  std::array<void (*)(int), signals.size()> earlier_{};
};

/// The folder stays locked while the result lives.
Expected<Publisher> publish(const Context& context, Console& console,
                            std::vector<Outcome>& outcomes, const BuildSettings& settings) {
  const std::vector<Publication> publications = package(context, outcomes);
  const Trace::Span span(context.steps.trace(), "publish", context.plan.package);
  std::set<std::string> modules;
  for (const Outcome& outcome : outcomes) modules.insert(outcome.source->module);
  Publisher publisher =
      KBUILD_TRY(Publisher::open(settings.out_dir, context.plan.package, std::move(modules)));
  const DeferredInterrupts deferred;
  if (settings.prune) KBUILD_CHECK(publisher.prune());
  for (const std::string& source : KBUILD_TRY(publisher.remove_gone(settings.source_folders)))
    console.diagnostic(
        cat("kbuild: note: removed the kernels of ", display_path(source), ", which is gone"));
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    Product& product = outcomes[i].product;
    const Source& source = *outcomes[i].source;
    // Two sources of one command have been refused already, with a better message.
    const bool has_twin = i > 0 && outcomes[i - 1].source->module == source.module;
    if (llvm::Error error =
            publisher.claim(source.module, source.path(), settings.prune || has_twin)) {
      product.fail("was not written", "error: " + toString(std::move(error)));
      continue;
    }
    if (product.failure.empty() || product.failure == has_no_kernel) {
      explain_removal(context, source, publisher.leaving(publications[i]), product);
    }
    if (llvm::Error error =
            product.failure.empty() ? publisher.publish(publications[i]) : llvm::Error::success()) {
      product.fail("could not be written", "error: " + toString(std::move(error)));
    }
    if (product.failure.empty()) continue;
    const std::string report = failure_report(context, outcomes[i], settings.rebuild_command);
    if (llvm::Error error = publisher.publish_failure(publications[i].module, report)) {
      product.fail(product.failure, "error: " + toString(std::move(error)));
    }
  }
  KBUILD_CHECK(publisher.finish());
  return publisher;
}

std::vector<std::string> work_parents(const CacheSettings& cache) {
  std::vector<std::string> parents{temporary_folder()};
  if (!cache.folder.empty()) parents.push_back(cache.work_parent());
  return parents;
}

Expected<ToolkitFacts> ask_toolkit(const Context& context) {
  const Toolkit& toolkit = context.plan.toolkit;
  const Step step{"ask-ptxas", "", Key().add("ptxas", context.steps.program(toolkit.ptxas))};
  return KBUILD_TRY(
             context.steps.run<ToolkitFacts>(
                 step, [&] { return ToolkitFacts::ask(toolkit, context.workspace.supervisor()); }))
      .value;
}

llvm::Error settle_images(const Context& context, Plan& plan, Console& console) {
  const ToolkitFacts toolkit = KBUILD_TRY(ask_toolkit(context));
  for (Plan* each : plan.with_subplans()) {
    each->cuda_version = toolkit.version;
    each->ptxas_version = toolkit.banner;
    each->images = KBUILD_TRY(choose_images(*each, console, toolkit));
    if (each->flags.relocatable != plan.flags.relocatable ||
        (plan.flags.relocatable && each->images != plan.images)) {
      return usage_error(
          "relocatable sources are linked together, so all need -rdc and the same "
          "architectures; put the others in another package");
    }
  }
  return llvm::Error::success();
}

BuiltSources compile(const Context& context, Plan& plan, Console& console,
                     const std::vector<std::string>& appendices) {
  std::deque<Context> contexts;
  std::vector<std::unique_ptr<Compiler>> compilers;
  std::vector<Route> routes;
  for (const Plan* each : plan.with_subplans()) {
    contexts.push_back({*each, context.steps, context.workspace, context.snapshot, context.facts,
                        context.scheduler});
    compilers.push_back(each->backend == Backend::nvrtc ? make_nvrtc(contexts.back())
                                                        : make_nvcc(contexts.back()));
    routes.push_back({contexts.back(), *compilers.back()});
  }
  return build_sources(routes, console, appendices);
}

}  // namespace

Expected<bool> build(Plan plan, const BuildSettings& settings) {
  Trace trace;
  Console console;
  Snapshot snapshot;
  FactsCache facts;
  Supervisor supervisor(settings.timeout, work_parents(settings.cache));
  const auto warn = [&](const std::string& text) {
    console.diagnostic("kbuild: warning: " + text);
  };
  Store store(settings.cache, warn);
  Scheduler scheduler(settings.jobs, Jobserver::from_environment(), settings.remote_jobs);
  std::optional<remote::Client> remote;
  if (settings.server) remote.emplace(*settings.server, supervisor, scheduler, trace, warn);
  Steps steps(store, trace, own_executable, remote ? &*remote : nullptr);
  Workspace workspace(supervisor);
  const Context context{plan, steps, workspace, snapshot, facts, scheduler};

  KBUILD_CHECK(check_depfile_is_free(settings.depfile));
  for (const std::string& file : settings.watched_files) snapshot.get(file);
  const Tuning tuning = KBUILD_TRY(Tuning::read(plan.tuning_files));
  if (!plan.toolkit.passed_over.empty()) warn(plan.toolkit.passed_over);
  give_stand_ins(context, plan);
  KBUILD_CHECK(settle_images(context, plan, console));
  const std::vector<std::string> appendices = KBUILD_TRY(place_exports(context));
  KBUILD_CHECK(make_folders(cat(settings.out_dir, '/', plan.package)));

  BuiltSources built = compile(context, plan, console, appendices);
  std::vector<Outcome>& outcomes = built.outcomes;
  KBUILD_CHECK(check_entries(plan, outcomes));
  KBUILD_CHECK(check_contracts(plan, outcomes));
  note_missing_kernels(context, outcomes);
  refuse_collisions(plan, outcomes);
  if (plan.flags.relocatable) link_package(context, console, outcomes);
  bake_tuning(plan, tuning, console, outcomes);
  const auto has_failed = [](const Outcome& outcome) { return !outcome.product.failure.empty(); };
  const auto is_empty = [](const Outcome& outcome) { return outcome.product.kernels.empty(); };
  llvm::Error published = [&]() -> llvm::Error {
    const Publisher publisher = KBUILD_TRY(publish(context, console, outcomes, settings));
    if (llvm::any_of(outcomes, has_failed)) return llvm::Error::success();
    if (llvm::all_of(outcomes, is_empty)) {
      return failure(
          "--only matches no kernel; it takes a pattern such as 'gemm_*' for fn, mod::fn or "
          "pkg::mod::fn");
    }
    return settings.derive ? settings.derive(publisher.own_files()) : llvm::Error::success();
  }();
  if (!settings.arguments.empty()) {
    BuildCommand command{real_path("."), settings.arguments};
    for (const Source& source : plan.sources)
      command.modules.push_back(cat(plan.package, "::", source.module, "::"));
    note_build(store, cat(settings.out_dir, '/', plan.package), command);
  }
  if (!settings.reads_file.empty()) {
    std::vector<std::string> files = settings.watched_files;
    for (const std::string& file : built.dependencies.files) files.push_back(absolute_path(file));
    published =
        joinErrors(std::move(published), write_file(settings.reads_file, join(files, {"\0", 1})));
  }
  store.trim();
  const std::optional<std::string> remote_summary = remote ? remote->finish() : std::nullopt;
  const bool succeeded = report(context, console, outcomes, settings.explain);
  if (remote_summary) console.line("kbuild: " + *remote_summary);
  KBUILD_CHECK(std::move(published));

  if (!settings.trace_file.empty()) {
    KBUILD_CHECK(update_output(settings.trace_file, trace.json(supervisor.peak_child_memory()),
                               Trace::json_start));
  }
  if (!settings.inputs_file.empty())
    KBUILD_CHECK(write_inputs_hash(context, settings, built.dependencies));
  if (succeeded && !settings.stamp.empty())
    KBUILD_CHECK(write_stamp(context, settings, std::move(built.dependencies)));
  return succeeded;
}

}  // namespace kbuild::tool
