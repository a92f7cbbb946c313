#include "driver/driver.hpp"

#include <fcntl.h>
#include <llvm/Support/FileSystem.h>
#include <sys/stat.h>

#include <csignal>

#include "driver/backend.hpp"
#include "driver/exports.hpp"
#include "driver/package.hpp"
#include "driver/report.hpp"
#include "support/depfile.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Arch;

constexpr std::string_view how_to_instantiate =
    "a template becomes a kernel once it is instantiated: with KBUILD_KERNEL_AS(name, \"\", "
    "kernel<args>), "
    "with --export 'name=kernel<args>', or explicitly";

Expected<std::vector<Arch>> choose_images(const Plan& plan, Console& console,
                                          const ToolkitFacts& toolkit, std::string list) {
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
  // The driver cannot link at load, so relocatable code has only cubins.
  if (relocatable) std::erase_if(*images, std::mem_fn(&Arch::is_ptx));
  if (images->empty())
    return usage_error("relocatable code is linked into cubins, so --arch must name one, as in 90");
  return std::move(*images);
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
      outcome.product.fail("has no kernel", "error: " + text);
    } else if (!context.plan.flags.relocatable) {
      outcome.product.diagnostics.push_back({.message = "warning: " + text});
    }
  }
}

/// Holds off Ctrl-C, so that a package's folder is changed wholly or not at all.
class DeferredInterrupts {
 public:
  DeferredInterrupts() {
    for (const int signal : signals) std::signal(signal, [](int caught) { pending = caught; });
  }
  ~DeferredInterrupts() {
    for (const int signal : signals) std::signal(signal, SIG_DFL);
    if (pending != 0) std::raise(pending);
  }

 private:
  static constexpr std::array signals{SIGINT, SIGTERM};
  static inline volatile std::sig_atomic_t pending = 0;
};

llvm::Error publish(const Context& context, std::vector<Outcome>& outcomes,
                    const BuildSettings& settings) {
  const std::vector<Publication> publications = package(context, outcomes);
  const Trace::Span span(context.steps.trace(), "publish", context.plan.package);
  std::set<std::string> modules;
  for (const Outcome& outcome : outcomes) modules.insert(outcome.source->module);
  Publisher publisher =
      KBUILD_TRY(Publisher::open(settings.out_dir, context.plan.package, std::move(modules)));
  const DeferredInterrupts deferred;
  if (settings.prune) KBUILD_CHECK(publisher.prune());
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    Product& product = outcomes[i].product;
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
  return publisher.finish();
}

/// The stamp is newer than every input, unless one changed under the build: then it is older than
/// all of them, so that the build system calls again.
llvm::Error write_stamp(const Context& context, const BuildSettings& settings,
                        Dependencies dependencies) {
  const bool settled =
      dependencies.are_settled && llvm::all_of(dependencies.files, [&](const std::string& file) {
        return context.snapshot.held_still(file, Snapshot::now());
      });
  if (!settings.depfile.empty()) {
    const Toolkit& toolkit = context.plan.toolkit;
    std::vector<std::string> files;
    for (const std::string& file : dependencies.files) files.push_back(absolute_path(file));
    // Deleting an artifact changes its folder's time.
    files.insert(files.end(),
                 {toolkit.ptxas, absolute_path(cat(settings.out_dir, '/', context.plan.package))});
    KBUILD_CHECK(update_file(settings.depfile, write_depfile(settings.stamp, files)));
  }
  KBUILD_CHECK(make_folders(parent_of(absolute_path(settings.stamp))));
  if (!llvm::sys::fs::exists(settings.stamp)) KBUILD_CHECK(write_file(settings.stamp, ""));
  const std::array<timespec, 2> long_ago{{{1, 0}, {1, 0}}};
  utimensat(AT_FDCWD, settings.stamp.c_str(), settled ? nullptr : long_ago.data(), 0);
  return llvm::Error::success();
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

}  // namespace

Expected<bool> build(Plan plan, const BuildSettings& settings) {
  Trace trace;
  Console console;
  Snapshot snapshot;
  FactsCache facts;
  Supervisor supervisor(settings.timeout, work_parents(settings.cache));
  Store store(settings.cache,
              [&](const std::string& text) { console.diagnostic("kbuild: warning: " + text); });
  Steps steps(store, trace, own_executable);
  Workspace workspace(supervisor);
  Scheduler scheduler(settings.jobs, Jobserver::from_environment());
  const Context context{plan, steps, workspace, snapshot, facts, scheduler};

  const ToolkitFacts toolkit = KBUILD_TRY(ask_toolkit(context));
  plan.cuda_version = toolkit.version;
  plan.images = KBUILD_TRY(choose_images(plan, console, toolkit, settings.archs));
  const std::vector<std::string> appendices = KBUILD_TRY(place_exports(context));
  KBUILD_CHECK(make_folders(cat(settings.out_dir, '/', plan.package)));

  const std::unique_ptr<Compiler> compiler = choose_backend(context, console);
  auto [outcomes, dependencies] = build_sources(context, *compiler, console, appendices);
  note_missing_kernels(context, outcomes);
  refuse_collisions(plan, outcomes);
  if (plan.flags.relocatable) link_package(context, console, outcomes);
  llvm::Error published = publish(context, outcomes, settings);
  store.trim();
  const bool succeeded = report(context, console, outcomes, settings.explain);
  KBUILD_CHECK(std::move(published));

  if (!settings.trace_file.empty()) {
    KBUILD_CHECK(update_output(settings.trace_file, trace.json(supervisor.peak_child_memory()),
                               Trace::json_start));
  }
  if (succeeded && llvm::all_of(outcomes, [](const Outcome& outcome) {
        return outcome.product.kernels.empty();
      })) {
    return failure(
        "--only matches no kernel; it takes a pattern such as 'gemm_*' for fn, mod::fn or "
        "pkg::mod::fn");
  }
  if (succeeded && !settings.stamp.empty())
    KBUILD_CHECK(write_stamp(context, settings, std::move(dependencies)));
  return succeeded;
}

}  // namespace kbuild::tool
