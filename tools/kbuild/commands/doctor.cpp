#include <llvm/Support/FormatVariadic.h>
#include "artifacts/metadata.hpp"
#include "call/streams.hpp"
#include "commands/commands.hpp"
#include "commands/remote_options.hpp"
#include "engine/remote/client.hpp"
#include "engine/snapshot.hpp"
#include "engine/store.hpp"
#include "kbuild/kbuild.hpp"
#include "toolchain/flags.hpp"
#include "toolchain/toolkit.hpp"

namespace kbuild::tool {
namespace {

constexpr std::string_view doctor_help =
    R"(Usage: kbuild doctor [--cuda-path DIR] [--cache-dir DIR] [--remote URL ...]

Shows the toolkit, the host compiler, the driver, the GPUs and the cache, tries a tiny build and
launch, and says how to mend what is wrong. Having no GPU is a note: building needs none.
With the --remote options or variables of 'kbuild build', it also builds through that server.
)";

struct DoctorOptions : RemoteOptions {
  DoctorOptions() : RemoteOptions("doctor") {}

  cl::opt<std::string> cuda_path = option<std::string>("cuda-path");
  cl::opt<std::string> cache_dir = option<std::string>("cache-dir");
};

class Doctor {
 public:
  Doctor(const DoctorOptions& options, const std::vector<std::string>& arguments)
      : options_(options), arguments_(arguments) {}

  Expected<bool> run() {
    const WorkFolder folder = KBUILD_TRY(WorkFolder::create(temporary_folder()));
    auto toolkit = Toolkit::find(options_.cuda_path);
    const bool has_toolkit = static_cast<bool>(toolkit);
    check("toolkit", has_toolkit ? describe_toolkit(*toolkit) : toolkit.takeError());
    if (has_toolkit && !toolkit->passed_over.empty())
      check("environment", failure(toolkit->passed_over));
    check("host compiler", describe_host_compiler());
    check("cache", describe_cache());
    const bool has_gpu = show_gpus();
    for (const char* backend : {"nvrtc", "nvcc"}) {
      if (!has_toolkit) break;
      if (check(cat(backend, " build"), try_build(folder.path(), backend, toolkit->root)) &&
          has_gpu) {
        check(cat(backend, " launch"),
              try_launch(cat(folder.path(), '/', backend, "/tiny__answer.bin")));
      }
    }
    if (const auto server = KBUILD_TRY(options_.server())) {
      if (check("remote", describe_remote(*server)) && has_toolkit)
        check("remote build", try_remote_build(folder.path()));
    }
    return healthy_;
  }

 private:
  static void show(const char* state, const std::string& subject, const std::string& text) {
    const std::string lines = join(artifacts::split(text, "\n"), '\n' + std::string(22, ' '));
    (llvm::outs() << llvm::formatv("{0,-7} {1,-13} {2}\n", state, subject, lines)).flush();
  }

  bool check(const std::string& subject, Expected<std::string> finding) {
    const bool passed = static_cast<bool>(finding);
    show(passed ? "ok" : "PROBLEM", subject, passed ? *finding : toString(finding.takeError()));
    healthy_ = healthy_ && passed;
    return passed;
  }

  Expected<std::string> describe_toolkit(const Toolkit& toolkit) {
    const ToolkitFacts facts = KBUILD_TRY(ToolkitFacts::ask(toolkit, supervisor_));
    return cat("CUDA ", artifacts::cuda_version_text(facts.version), " at ", toolkit.root, ", for ",
               join(facts.archs, " ", std::mem_fn(&artifacts::Arch::short_name)));
  }

  Expected<std::string> describe_host_compiler() {
    const std::string path = find_host_compiler(KBUILD_TRY(Flags::parse({})).ccbin);
    if (path.empty())
      return failure("gcc is not on PATH, and nvcc needs it; install g++, or set NVCC_CCBIN");
    const std::string version = KBUILD_TRY(supervisor_.run({{path, "--version"}})).output;
    return cat(path, ": ", version.substr(0, version.find('\n')));
  }

  Expected<std::string> describe_cache() const {
    const CacheSettings settings = KBUILD_TRY(CacheSettings::resolve(options_.cache_dir, ""));
    std::string complaint = "there is no home folder for it; set KBUILD_CACHE_DIR";
    Store store(settings, [&](const std::string& text) { complaint = text; });
    if (!store.staging_path()) return failure(complaint);
    return cat(settings.folder, ", ", artifacts::byte_size(store.usage().bytes), " of ",
               artifacts::byte_size(settings.limit));
  }

  bool show_gpus() {
    try {
      show("ok", "driver",
           "for CUDA " +
               artifacts::cuda_version_text(static_cast<std::uint32_t>(detail::driver_version())));
      for (int ordinal = 0; ordinal < Device::count(); ++ordinal) {
        const Device device(ordinal);
        show("ok", cat("GPU ", ordinal),
             cat(device.name(), ", ", device.architecture(), ", ",
                 artifacts::byte_size(device.free_memory()), " free of ",
                 artifacts::byte_size(device.total_memory())));
      }
      return true;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::no_driver && error.code() != ErrorCode::no_device)
        return check("GPU", failure(error.what()));
      show("note", "driver", cat(error.what(), "\nkernels can be built here, but not launched"));
      return false;
    }
  }

  Expected<std::string> try_build(const std::string& folder, const char* backend,
                                  const std::string& cuda_path) {
    KBUILD_CHECK(
        write_file(folder + "/tiny.cu", "__global__ void answer(int* out) { *out = 42; }\n"));
    const Exit exit = KBUILD_TRY(
        supervisor_.run({{own_executable, "build", folder + "/tiny.cu", "-o", folder, "-p", backend,
                          "--backend", backend, "--cuda-path", cuda_path, "--no-cache",
                          cat("--arch=", Device::count() > 0 ? "native" : "80")}}));
    if (exit.status != 0) return failure(exit.output);
    return "a tiny kernel builds";
  }

  Expected<std::string> describe_remote(const remote::Server& server) {
    Scheduler scheduler(1, nullptr);
    Trace trace;
    std::string complaint;
    const std::string description =
        remote::Client(server, supervisor_, scheduler, trace, [&](const std::string& text) {
          complaint = text.substr(0, text.find('\n'));
        }).describe();
    if (!complaint.empty()) return failure(complaint);
    return cat(server.address, ' ', description);
  }

  Expected<std::string> try_remote_build(const std::string& folder) {
    // With a number of its own, it cannot be in the remote's cache already.
    KBUILD_CHECK(write_file(folder + "/new.cu", cat("__global__ void k(long* out) { *out = ",
                                                    Snapshot::now(), "; }\n")));
    Command build{
        {own_executable, "build", folder + "/new.cu", "-o", folder, "-p", "remote", "--arch=80"}};
    llvm::append_range(build.arguments, arguments_);
    build.arguments.push_back(cat("--cache-dir=", folder, "/cache"));
    const Exit exit = KBUILD_TRY(supervisor_.run(build));
    const llvm::StringRef output = exit.output;
    if (exit.status != 0 || output.contains("warning: the remote")) return failure(exit.output);
    return output.split("kbuild: remote: ").second.trim().str();
  }

  static Expected<std::string> try_launch(const std::string& artifact) {
    try {
      const Stream stream{Device{0}};
      auto out = Buffer<int>::zeroed(1, stream);
      load_kernel(artifact).launch({.grid = 1, .block = 1}, stream, out);
      if (out.to_host()[0] != 42)
        return failure("the kernel ran and gave a wrong answer; check the GPU with nvidia-smi");
      return "it runs, and gives the right answer";
    } catch (const Error& error) {
      return failure(error.what());
    }
  }

  const DoctorOptions& options_;
  const std::vector<std::string>& arguments_;
  Supervisor supervisor_{std::chrono::seconds(120), {temporary_folder()}};
  bool healthy_ = true;
};

Expected<bool> doctor_main(const std::vector<std::string>& arguments) {
  DoctorOptions options;
  KBUILD_CHECK(options.parse(arguments));
  return Doctor(options, arguments).run();
}

}  // namespace

const Subcommand doctor_command{"doctor", "check the toolkit, the driver and the cache",
                                doctor_help, doctor_main};

}  // namespace kbuild::tool
