#include "commands/run/watch.hpp"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FormatVariadic.h>

#include <future>
#include <thread>

#include "artifacts/names.hpp"
#include "call/place.hpp"
#include "engine/store.hpp"
#include "package/last_builds.hpp"
#include "support/process.hpp"

namespace kbuild::tool {
namespace {

using Clock = std::chrono::system_clock;

constexpr std::chrono::milliseconds polling_interval(30);

class Watcher {
 public:
  Watcher(std::string kernel, BuildCommand build, std::vector<std::string> run_arguments,
          std::string work)
      : kernel_(std::move(kernel)),
        build_(std::move(build)),
        run_arguments_(std::move(run_arguments)),
        work_(std::move(work)) {}

  llvm::Error run() {
    std::optional<Child> waiting;
    for (bool is_first = true;; is_first = false) {
      if (!waiting) waiting.emplace(KBUILD_TRY(start_run()));
      while (!is_first && !has_changed()) std::this_thread::sleep_for(polling_interval);
      const Clock::time_point started = Clock::now();
      const bool is_built = KBUILD_TRY(build(started));
      if (files_.empty())
        return failure("there is nothing to watch, as the build did not reach its sources");
      const std::string verdict =
          is_built ? finish(*std::exchange(waiting, std::nullopt)) : "the build FAILED";
      say(llvm::formatv("kbuild: {0} after {1:f2} s; watching {2}\n", verdict,
                        std::chrono::duration<double>(Clock::now() - started).count(),
                        counted(files_.size(), "file")));
    }
  }

 private:
  /// What tells one save of a file from the next.
  using Stamp = std::tuple<llvm::sys::TimePoint<>, std::uint64_t, std::uint64_t>;

  static void say(const std::string& text) { (llvm::outs() << text).flush(); }

  static Stamp stamp_of(const std::string& path) {
    llvm::sys::fs::file_status status;
    if (llvm::sys::fs::status(path, status)) return {};
    return {status.getLastModificationTime(), status.getSize(), status.getUniqueID().getFile()};
  }

  bool has_changed() const {
    return llvm::any_of(files_,
                        [](const auto& file) { return stamp_of(file.first) != file.second; });
  }

  Expected<Child> start_run() {
    std::vector<std::string> arguments{
        own_executable, "run",
        cat("--internal-rebuilt=", work_, "/out/", artifacts::artifact_path(kernel_).value_or(""))};
    llvm::append_range(arguments, run_arguments_);
    return supervisor_.start({.arguments = arguments, .speaks_protocol = true}, "the run");
  }

  Expected<bool> build(Clock::time_point started) {
    for (auto& [path, stamp] : files_) stamp = stamp_of(path);
    const std::string reads = work_ + "/reads";
    // These come last, and so replace whatever would write into the user's folders.
    std::vector<std::string> arguments{own_executable, "build"};
    llvm::append_range(arguments, build_.arguments);
    arguments.insert(llvm::find(arguments, "--"),
                     {"-o", work_ + "/out", "--only", kernel_, "--internal-reads", reads,
                      "--header=", "--pack=", "--embed=", "--compress=false",
                      "--only-winners=false", "--stamp=", "--depfile=", "--trace="});
    const Exit exit = KBUILD_TRY(supervisor_.run({arguments, build_.folder}));
    say(exit.output);
    if (!llvm::sys::fs::exists(reads)) return exit.status == 0;
    const std::string list = KBUILD_TRY(read_file(reads));
    for (const std::string_view path : artifacts::split(list, {"\0", 1})) {
      // A file that is new to us may have been saved after the build had read it.
      const Stamp stamp = stamp_of(std::string(path));
      files_.emplace(path, std::get<0>(stamp) < started ? stamp : Stamp());
    }
    return exit.status == 0;
  }

  std::string finish(Child child) const {
    child.send("\n");
    auto output = std::async(std::launch::async,
                             [&] { return llvm::cantFail(child.receive(SIZE_MAX, std::nullopt)); });
    bool is_stopped = false;
    while (output.wait_for(polling_interval) != std::future_status::ready) {
      if (has_changed() && !std::exchange(is_stopped, true)) child.stop();
    }
    say(output.get());
    Expected<int> status = child.wait();
    const std::string verdict = !status        ? cat("FAILED (", toString(status.takeError()), ')')
                                : *status == 0 ? "passed"
                                               : "FAILED";
    return is_stopped ? "stopped the run for a newer save" : verdict;
  }

  std::string kernel_;
  BuildCommand build_;
  std::vector<std::string> run_arguments_;
  std::string work_;
  Supervisor supervisor_{{}, {temporary_folder()}};
  std::map<std::string, Stamp> files_;
};

}  // namespace

llvm::Error watch(const std::string& artifact, const std::vector<std::string>& run_arguments,
                  const std::vector<std::string>& build_arguments) {
  const std::string kernel = detail::find_artifact(artifact).kernel.value().name;
  std::optional<BuildCommand> build;
  if (build_arguments.empty()) {
    build =
        last_build_of(Store(KBUILD_TRY(CacheSettings::resolve("", "")), [](const std::string&) {}),
                      parent_of(absolute_path(artifact)), kernel);
  } else {
    build = {"", build_arguments};
    build->arguments.insert(build->arguments.begin(),
                            {"-p", std::string(artifacts::package_of(kernel))});
  }
  if (!build) {
    return failure(
        "the cache does not say how ", artifact,
        " was built; build it again, or give the arguments of 'kbuild build' after --, as in\n"
        "  kbuild run ... --watch -- blas.cu -I include");
  }
  const WorkFolder work = KBUILD_TRY(WorkFolder::create(temporary_folder()));
  return Watcher(kernel, std::move(*build), run_arguments, work.path()).run();
}

}  // namespace kbuild::tool
