#include <llvm/Support/raw_ostream.h>

#include <array>
#include <csignal>

#include "backend/nvrtc/worker.hpp"
#include "commands/commands.hpp"
#include "commands/tune/trial.hpp"
#include "kbuild/error.hpp"

namespace kbuild::tool {
namespace {

enum class Status { success = 0, failed = 1, wrong_usage = 2 };

const std::array subcommands{&build_command,  &nvcc_command,  &inspect_command, &run_command,
                             &tune_command,   &diff_command,  &pack_command,    &extract_command,
                             &header_command, &cache_command, &doctor_command};

void print_overview(llvm::raw_ostream& out) {
  out << "kbuild compiles CUDA sources ahead of time into one checked file per kernel.\n\n"
         "Usage: kbuild COMMAND [options]\n\n";
  for (const Subcommand* command : subcommands) {
    out << "  " << command->name << std::string(10 - command->name.size(), ' ') << command->summary
        << '\n';
  }
  out << "\nExamples:\n"
         "  kbuild build blas.cu -o out -p demo --arch 90\n"
         "  kbuild nvcc -c blas.cu -arch=sm_90\n"
         "  kbuild inspect out\n"
         "  kbuild run out/demo/blas__saxpy.bin n=4 a=2 x=iota y=ones\n\n"
         "'kbuild COMMAND --help' lists a command's options; 'kbuild --version' gives the "
         "version.\n";
}

bool is_help(std::string_view argument) {
  return argument == "-h" || argument.starts_with("--help") || argument.starts_with("-help");
}

Expected<bool> run_subcommand(const std::string& name, const std::vector<std::string>& arguments) {
  std::vector<std::string> names;
  for (const Subcommand* command : subcommands) {
    names.emplace_back(command->name);
    if (command->name != name) continue;
    if (std::none_of(arguments.begin(), llvm::find(arguments, "--"), is_help))
      return command->run(arguments);
    llvm::outs() << command->help;
    return true;
  }
  names.insert(names.end(), {"--help", "--version"});
  return usage_error("'", name, "' is not a command; did you mean '",
                     artifacts::nearest(name, names)[0], "'?");
}

Status run(const std::string& name, const std::vector<std::string>& arguments) {
  if (is_help(name) || name == "help") {
    if (!arguments.empty() && !is_help(arguments[0])) return run(arguments[0], {"--help"});
    print_overview(llvm::outs());
    return Status::success;
  }
  if (name == "--version") {
    llvm::outs() << "kbuild " KBUILD_VERSION "\n";
    return Status::success;
  }
  auto succeeded = run_subcommand(name, arguments);
  if (succeeded) return *succeeded ? Status::success : Status::failed;
  const bool is_usage = succeeded.errorIsA<UsageError>();
  const bool is_command =
      llvm::any_of(subcommands, [&](const Subcommand* command) { return command->name == name; });
  llvm::outs().flush();
  llvm::errs() << cat(
      "kbuild: error: ", toString(succeeded.takeError()), '\n',
      is_usage ? cat("  see 'kbuild ", is_command ? name + ' ' : "", "--help'\n") : "");
  return is_usage ? Status::wrong_usage : Status::failed;
}

int launch(const std::string& compiler, const std::vector<std::string>& arguments) {
  auto status = run_as_launcher(compiler, arguments);
  if (status) return *status;
  llvm::errs() << cat("kbuild: error: ", toString(status.takeError()), '\n');
  return static_cast<int>(Status::failed);
}

}  // namespace
}  // namespace kbuild::tool

int main(int argc, char** argv) try {
  using namespace kbuild::tool;
  // A limit on file size should give an error, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  if (argc > 0 && ends_with(argv[0], "nvcc")) return launch("nvcc", {argv + 1, argv + argc});
  if (argc < 2) {
    print_overview(llvm::errs());
    return static_cast<int>(Status::wrong_usage);
  }
  const std::string name = argv[1];
  const std::vector<std::string> arguments(argv + 2, argv + argc);
  if (name == janitor_command) return run_janitor(arguments);
  if (name == nvrtc_worker_command && arguments.size() == 2)
    return run_nvrtc_worker(arguments[0], arguments[1]);
  if (name == trial_worker_command && arguments.size() == 1)
    return run_trial_worker(std::stoi(arguments[0]));
  // sccache asks the first word of a command which compiler it is, and gives up without an answer.
  if (name == "-E") return launch("nvcc", {argv + 1, argv + argc});
  if (is_compiler(name)) return launch(name, arguments);
  const Status status = run(name, arguments);
  llvm::outs().flush();
  if (!llvm::outs().has_error()) return static_cast<int>(status);
  llvm::errs() << "kbuild: error: cannot write the output: " << llvm::outs().error().message()
               << '\n';
  llvm::outs().clear_error();
  return static_cast<int>(Status::failed);
} catch (const std::exception& error) {
  // The loader, which some commands use, throws its finished messages.
  llvm::outs().flush();
  llvm::errs() << "kbuild: error: " << error.what() << '\n';
  return static_cast<int>(kbuild::tool::Status::failed);
}
