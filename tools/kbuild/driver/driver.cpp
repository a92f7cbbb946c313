#include "driver/driver.hpp"

#include <fcntl.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FormatVariadic.h>
#include <sys/stat.h>

#include <csignal>

#include "driver/exports.hpp"
#include "driver/package.hpp"
#include "support/depfile.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Arch;

constexpr std::string_view how_to_instantiate =
    "a template becomes a kernel once it is instantiated: with KBUILD_KERNEL_AS(name, \"\", "
    "kernel<args>), "
    "with --export 'name=kernel<args>', or explicitly";

Expected<std::vector<Arch>> choose_images(Session& session, const ToolkitFacts& toolkit,
                                          std::string list) {
  const bool asks_driver = list.empty() || list.find("native") != std::string::npos;
  const std::vector<Arch> native = asks_driver ? visible_archs() : std::vector<Arch>();
  const bool relocatable = session.plan().flags.relocatable;
  if (list.empty() && native.empty() && !toolkit.archs.empty()) {
    // The oldest that current toolkits still build for without complaint.
    list = std::max(toolkit.archs.front(), Arch{Arch::Code::cubin, 75}).as(Arch::Code::ptx).name();
    session.console.diagnostic(
        cat("kbuild: note: no GPU is visible, so this builds portable PTX (", list,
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

void note_missing_kernels(Session& session, std::vector<Outcome>& outcomes) {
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
    } else if (!session.plan().flags.relocatable) {
      outcome.product.diagnostics.push_back({.message = "warning: " + text});
    }
  }
}

std::string failure_report(Session& session, const Outcome& outcome,
                           const std::string& rebuild_command) {
  std::string report = cat(outcome.source->relative, ' ', outcome.product.failure, '\n');
  for (const Diagnostic& diagnostic : outcome.product.diagnostics) {
    if (diagnostic.is_warning()) continue;
    report += artifacts::indented(render(diagnostic, session.mounts(*outcome.source),
                                         session.snapshot, outcome.source->root));
  }
  return cat(report, "  rebuild with: ", rebuild_command, '\n');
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

llvm::Error publish(Session& session, std::vector<Outcome>& outcomes,
                    const BuildSettings& settings) {
  const std::vector<Publication> publications = package(session, outcomes);
  const Trace::Span span(session.trace, "publish", session.plan().package);
  std::set<std::string> modules;
  for (const Outcome& outcome : outcomes) modules.insert(outcome.source->module);
  Publisher publisher =
      KBUILD_TRY(Publisher::open(settings.out_dir, session.plan().package, std::move(modules)));
  const DeferredInterrupts deferred;
  if (settings.prune) KBUILD_CHECK(publisher.prune());
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    Product& product = outcomes[i].product;
    if (llvm::Error error =
            product.failure.empty() ? publisher.publish(publications[i]) : llvm::Error::success()) {
      product.fail("could not be written", "error: " + toString(std::move(error)));
    }
    if (product.failure.empty()) continue;
    const std::string report = failure_report(session, outcomes[i], settings.rebuild_command);
    if (llvm::Error error = publisher.publish_failure(publications[i].module, report)) {
      product.fail(product.failure, "error: " + toString(std::move(error)));
    }
  }
  return publisher.finish();
}

void note_spills(Session& session, const Outcome& outcome) {
  for (const Product::Kernel& kernel : outcome.product.kernels) {
    for (const artifacts::Entry& entry : kernel.entries) {
      if (entry.resources.spill_stores == 0) continue;
      session.console.diagnostic(
          cat(display_path(outcome.source->path()), ": note: ", kernel.function, " spills ",
              entry.resources.spill_stores, " bytes of registers on ", entry.arch.name(),
              ", where it has ", entry.resources.registers));
    }
  }
}

/// Gives whether all succeeded.
bool report(Session& session, const std::vector<Outcome>& outcomes, const BuildSettings& settings) {
  const std::string working_folder = real_path(".");
  std::size_t built = 0, cached = 0, failed = 0, unselected = 0;
  for (const Outcome& outcome : outcomes) {
    const Product& product = outcome.product;
    const std::string path = display_path(outcome.source->path());
    if (settings.explain && !product.why_backend.empty()) {
      session.console.line(
          cat(path, ": ", outcome.was_cached ? "cached" : "compiled because " + outcome.why_built,
              "; ", backend_name(product.backend), " because ", product.why_backend));
    }
    for (const Diagnostic& diagnostic : product.diagnostics) {
      session.console.diagnostic(
          render(diagnostic, session.mounts(*outcome.source), session.snapshot, working_folder));
    }
    note_spills(session, outcome);
    if (!product.failure.empty())
      session.console.diagnostic(cat("kbuild: ", path, ' ', product.failure));
    failed += product.failure.empty() ? 0 : 1;
    (outcome.was_cached ? cached : built) += product.kernels.size();
    unselected += product.unselected.size();
  }
  session.console.line(cat("kbuild: ", counted(built, "kernel"), " built, ", cached, " cached, ",
                           unselected != 0 ? cat(unselected, " left as they were, ") : "",
                           counted(failed, "source"), " failed, in ",
                           llvm::formatv("{0:f2}", session.trace.seconds()).str(), " s"));
  return failed == 0;
}

/// The stamp is newer than every input, unless one changed under the build: then it is older than
/// all of them, so that the build system calls again.
llvm::Error write_stamp(Session& session, const BuildSettings& settings,
                        Dependencies dependencies) {
  const bool settled =
      dependencies.are_settled && llvm::all_of(dependencies.files, [&](const std::string& file) {
        return session.snapshot.held_still(file, Snapshot::now());
      });
  if (!settings.depfile.empty()) {
    const Toolkit& toolkit = session.plan().toolkit;
    std::vector<std::string> files;
    for (const std::string& file : dependencies.files) files.push_back(absolute_path(file));
    // Deleting an artifact changes its folder's time.
    files.insert(files.end(), {toolkit.ptxas,
                               absolute_path(cat(settings.out_dir, '/', session.plan().package))});
    KBUILD_CHECK(update_file(settings.depfile, write_depfile(settings.stamp, files)));
  }
  KBUILD_CHECK(make_folders(parent_of(absolute_path(settings.stamp))));
  if (!llvm::sys::fs::exists(settings.stamp)) KBUILD_CHECK(write_file(settings.stamp, ""));
  const std::array<timespec, 2> long_ago{{{1, 0}, {1, 0}}};
  utimensat(AT_FDCWD, settings.stamp.c_str(), settled ? nullptr : long_ago.data(), 0);
  return llvm::Error::success();
}

}  // namespace

Expected<bool> build(Plan plan, const BuildSettings& settings) {
  Session session(settings.cache, settings.jobs, settings.timeout);
  const ToolkitFacts toolkit = KBUILD_TRY(session.adopt(std::move(plan)));
  session.set_images(KBUILD_TRY(choose_images(session, toolkit, settings.archs)));
  const std::vector<std::string> appendices = KBUILD_TRY(place_exports(session));
  KBUILD_CHECK(make_folders(cat(settings.out_dir, '/', session.plan().package)));

  Dependencies dependencies;
  std::vector<Outcome> outcomes = build_sources(session, appendices, dependencies);
  note_missing_kernels(session, outcomes);
  refuse_collisions(session.plan(), outcomes);
  if (session.plan().flags.relocatable) link_package(session, outcomes);
  llvm::Error published = publish(session, outcomes, settings);
  session.store.trim();
  const bool succeeded = report(session, outcomes, settings);
  KBUILD_CHECK(std::move(published));

  if (!settings.trace_file.empty()) {
    KBUILD_CHECK(update_output(settings.trace_file,
                               session.trace.json(session.supervisor.peak_child_memory()),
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
    KBUILD_CHECK(write_stamp(session, settings, std::move(dependencies)));
  return succeeded;
}

}  // namespace kbuild::tool
