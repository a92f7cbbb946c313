#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Threading.h>

#include <csignal>

#include "commands/commands.hpp"
#include "commands/remote_options.hpp"
#include "launcher/launcher.hpp"
#include "support/machine.hpp"
#include "toolchain/toolkit.hpp"

namespace kbuild::tool {
namespace {

constexpr std::string_view nvcc_help = R"(Usage: kbuild nvcc ARGUMENTS...
       kbuild PATH/TO/nvcc ARGUMENTS...
       kbuild-nvcc ARGUMENTS...

Does what nvcc would, but compiles only the kernels that an edit reaches. With CMake:

  cmake -B build -DCMAKE_CUDA_COMPILER_LAUNCHER=kbuild

Every argument is nvcc's, so settings come from the environment:

  KBUILD_NVCC            the nvcc to run where no path is given (default: the first on PATH)
  KBUILD_EXPLAIN=1       say what was compiled, and why
  KBUILD_JOBS            the most programs that one command runs at once (default: the idle cores)
  KBUILD_TRACE           a file for a timeline of the command
  KBUILD_CACHE_DIR, KBUILD_CACHE_SIZE, KBUILD_REMOTE and its like, as for 'kbuild build'

'kbuild cache stats' shows how commands were served.
)";

bool is_kbuild(const std::string& path) { return real_path(path) == real_path(own_executable); }

/// kbuild itself may be linked under nvcc's name, and is passed over.
Expected<std::string> find_compiler(std::string name) {
  if (name.find('/') != std::string::npos && !is_kbuild(name)) return name;
  if (const std::string chosen = environment_variable("KBUILD_NVCC"); !chosen.empty()) {
    if (llvm::sys::fs::can_execute(chosen) && !is_kbuild(chosen)) return chosen;
    return failure("KBUILD_NVCC is '", chosen, "'; set it to the path of NVIDIA's nvcc");
  }
  const std::string folders = environment_variable("PATH");
  for (const std::string_view folder : artifacts::split(folders, ":")) {
    name = cat(folder, "/nvcc");
    if (llvm::sys::fs::can_execute(name) && !is_kbuild(name)) return name;
  }
  const auto toolkit = llvm::expectedToOptional(Toolkit::find(""));
  if (toolkit && !toolkit->nvcc.empty() && !is_kbuild(toolkit->nvcc)) return toolkit->nvcc;
  return failure("nvcc was not found; put it on PATH, or give its path in KBUILD_NVCC");
}

Expected<launcher::Settings> launcher_settings() {
  const RemoteOptions remote("nvcc");
  launcher::Settings settings;
  settings.cache = KBUILD_TRY(CacheSettings::resolve("", ""));
  settings.jobs = llvm::hardware_concurrency().compute_thread_count();
  const std::string jobs = environment_variable("KBUILD_JOBS");
  if (!jobs.empty() &&
      (llvm::StringRef(jobs).getAsInteger(10, settings.jobs) || settings.jobs == 0))
    return usage_error("KBUILD_JOBS is '", jobs, "'; give a number from 1 on");
  settings.server = KBUILD_TRY(remote.server());
  if (settings.server) settings.remote_jobs = KBUILD_TRY(remote.steps_at_once());
  const std::string explain = environment_variable("KBUILD_EXPLAIN");
  settings.explain = !explain.empty() && explain != "0";
  settings.trace_file = environment_variable("KBUILD_TRACE");
  return settings;
}

}  // namespace

bool is_compiler(const std::string& word) {
  return word.ends_with("nvcc") ||
         (word.find('/') != std::string::npos && llvm::sys::fs::can_execute(word));
}

Expected<int> run_as_launcher(const std::string& compiler, std::vector<std::string> arguments) {
  const std::string program = KBUILD_TRY(find_compiler(compiler));
  // A launcher in CMake is also given clang, where that compiles a project's CUDA.
  if (compiler.ends_with("nvcc")) {
    if (auto settings = launcher_settings()) {
      if (const auto status = launcher::launch(absolute_path(program), arguments, *settings))
        return *status;
    } else {
      llvm::errs() << cat("kbuild: warning: this is a plain run of nvcc, because ",
                          toString(settings.takeError()), '\n');
    }
  }
  arguments.insert(arguments.begin(), program);
  std::signal(SIGXFSZ, SIG_DFL);
  return replace_process(arguments);
}

const Subcommand nvcc_command{"nvcc", "stand in for nvcc in any build, and recompile by kernel",
                              nvcc_help, nullptr};

}  // namespace kbuild::tool
