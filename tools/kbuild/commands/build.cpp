#include "package/driver.hpp"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Threading.h>

#include <map>
#include <set>

#include "artifacts/names.hpp"
#include "commands/argument_files.hpp"
#include "commands/build_plan.hpp"
#include "commands/commands.hpp"
#include "support/machine.hpp"

namespace kbuild::tool {
namespace {

constexpr std::string_view build_help =
    R"(Usage: kbuild build SOURCE_OR_DIR... -o OUT_DIR -p PKG [options] [-- nvcc flags]

Compiles each kernel of the sources into OUT_DIR/PKG/mod__fn.bin.

What to build:
  --root DIR             name modules by their path below DIR: nn/attention.cu is nn::attention
  --arch LIST            80;90a-real, sm_90,compute_90, 9.0+PTX, all, all-major or native
                         (default: the visible GPUs, else portable PTX)
  -I DIR, -D X=Y, -U X   as for a compiler
  --flag FLAG            an nvcc flag as a whole project has it: one that concerns only the host
                         or the output is left out, and -gencode holds unless --arch is given
  --project-arch LIST    architectures to add to those of --flag, unless --arch is given
  --for SOURCE_OR_DIR    the --arch, -I, -D, -U and --flag after this hold only for these sources
  --export 'NAME=K<A>'   instantiate a template as the kernel NAME
  --family 'NAME=K<T, N> select(T: float, half) tune(N: 1, 2) CONTRACT'
                         as KBUILD_FAMILY, for a source that cannot be edited
  --contract 'K=CONTRACT'
                         give a kernel, a family or all instances of a template this contract
  --tuning FILE          have families choose by this file of 'kbuild tune'
  --only GLOB            build only these kernels, and leave the others as they are
  --prune                remove or replace the artifacts of sources that are not listed
  --backend B            nvcc (the default, also called auto) or nvrtc
  --whole                compile each source in one piece, and so report errors in code that
                         no kernel reaches
  --cuda-path DIR        the toolkit (default: CUDA_HOME, CUDA_PATH, PATH, /usr/local/cuda)

How:
  -j N                   compilers at once (default: one a core), as far as the memory allows
  --timeout SECONDS      stop a compiler that takes longer (default: never)
  --cache-dir DIR        (default: KBUILD_CACHE_DIR, else ~/.cache/kbuild)
  --cache-size SIZE      (default: KBUILD_CACHE_SIZE, else 5G)
  --no-cache             neither read nor write the cache, and ignore KBUILD_REMOTE
  --explain              say what each group of kernels reaches, and why it was compiled
  --trace FILE           write a timeline that Perfetto opens

With a Remote Execution API server (KBUILD_REMOTE, KBUILD_REMOTE_EXEC=1 and so on do the same):
  --remote URL           share results through grpc://HOST:PORT or grpcs://HOST:PORT; or off
  --remote-read-only     store no result there
  --remote-exec          also compile and assemble on its workers
  --remote-platform K=V  a property that picks the workers
  --remote-instance NAME the server's instance
  --remote-headers FILE  lines of 'NAME: VALUE' to send; KBUILD_REMOTE_TOKEN is a bearer token
  --remote-trusted-network
                         send those two to another machine even without TLS
  --remote-ca FILE       the authority to trust; --remote-cert and --remote-key FILE are your own
  --remote-jobs N        steps on their way at once (default: 64)
  --remote-timeout S     seconds that one call may take (default: 10)

For build systems:
  @FILE                  read arguments from FILE, one a line
  --header FILE          also do 'kbuild header'
  --pack FILE            also do 'kbuild pack'; --embed SOURCE, --compress and --only-winners
                         go with it
  --stamp FILE           touch FILE on success
  --depfile FILE         write the stamp's dependencies, for Make or Ninja
  --rebuild-command TEXT what the loader tells the user to run after a failure

Examples:
  kbuild build blas.cu -o out -p demo --arch 80,90
  kbuild build kernels/ -o out -p engine -I include --prune -- --use_fast_math
  kbuild build kernels/ -o out -p engine --arch 80,90 --for kernels/hopper.cu --arch 90a
)";

/// The header and the pack. They are part of the build so that the stamp comes after them.
llvm::Error write_derived_files(const BuildOptions& options, const NameSet& files) {
  const std::string folder =
      cat(options.out_dir.getValue(), '/', artifacts::sanitize(options.package));
  if (!options.header.empty()) KBUILD_CHECK(write_typed_header(folder, options.header, &files));
  if (!options.pack.empty())
    KBUILD_CHECK(write_pack(folder, {options.pack, options.embed, options.compress, nullptr,
                                     options.only_winners, &files}));
  return llvm::Error::success();
}

/// The folders that hold nothing else, and so change only when one of those files does.
std::vector<std::string> folders_of_derived_files(const BuildOptions& options) {
  std::map<std::string, std::set<std::string>> names;
  for (const std::string& file :
       {options.header.getValue(), options.pack.getValue(), options.embed.getValue()}) {
    if (!file.empty()) names[parent_of(absolute_path(file))].insert(file_name_of(file));
  }
  std::vector<std::string> folders;
  for (const auto& [folder, ours] : names) {
    const std::vector<std::string> present = list_folder(folder);
    if (std::includes(ours.begin(), ours.end(), present.begin(), present.end()))
      folders.push_back(folder);
  }
  return folders;
}

Expected<BuildSettings> make_settings(const BuildOptions& options,
                                      const std::vector<std::string>& arguments) {
  if (!options.depfile.empty() && options.stamp.empty())
    return usage_error("--depfile needs --stamp, which is its target");
  if (!options.lazy.empty() && !options.pack.empty())
    return usage_error("a lazy build has no code to put in --pack; leave out lazy=True");
  if (options.jobs > 4096) return usage_error("-j is at most 4096");
  if (!options.embed.empty() && options.pack.empty())
    return usage_error("--embed needs --pack, which is what it embeds");
  if (options.compress && options.pack.empty())
    return usage_error("--compress needs --pack, which is what it compresses");
  if (options.only_winners && options.pack.empty())
    return usage_error("--only-winners needs --pack, which is what it thins");
  const std::string typed = cat("cd ", shell_quoted(real_path(".")), " && kbuild build ",
                                join(arguments, " ", shell_quoted));
  std::optional<remote::Server> server;
  if (!options.no_cache || options.remote.getNumOccurrences() != 0)
    server = KBUILD_TRY(options.server());
  if (server) server->step_seconds = options.timeout;
  CacheSettings cache;
  if (!options.no_cache)
    cache = KBUILD_TRY(CacheSettings::resolve(options.cache_dir, options.cache_size));
  const unsigned remote_jobs = server ? KBUILD_TRY(options.steps_at_once()) : 1;
  return BuildSettings{
      .out_dir = options.out_dir,
      .cache = std::move(cache),
      .jobs =
          options.jobs != 0 ? options.jobs : llvm::hardware_concurrency().compute_thread_count(),
      .server = server,
      .remote_jobs = remote_jobs,
      .timeout = std::chrono::seconds(options.timeout),
      .prune = options.prune,
      .explain = options.explain,
      .trace_file = options.trace,
      .depfile = options.depfile,
      .stamp = options.stamp,
      .inputs_file = options.lazy,
      .watched_folders = folders_of_derived_files(options),
      .derive = [&options](const NameSet& files) { return write_derived_files(options, files); },
      .rebuild_command = options.rebuild_command.empty() ? typed : options.rebuild_command};
}

/// LLVM's parser would call it unknown, or read it as a short option with a value.
llvm::Error refuse_misplaced_flags(const BuildOptions& options,
                                   llvm::ArrayRef<std::string> arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const llvm::StringRef argument = arguments[i];
    const llvm::StringRef name = argument.ltrim('-').split('=').first;
    if (!starts_with(argument, "-") || name.empty()) continue;
    if (options.find(name) != nullptr) {
      if (options.awaits_value(argument)) ++i;
    } else if (!llvm::StringRef("IDUj").contains(argument[1]) && is_nvcc_flag(argument)) {
      return usage_error(
          argument.str(),
          " is a flag of nvcc's, and those go last, after --\n  kbuild build ... -- ",
          argument.str());
    } else if (name.contains(' ') && options.find(name.split(' ').first) != nullptr) {
      return usage_error(
          "'", argument.str(),
          "' is one argument; in an @FILE, put an option and its value on two lines");
    }
  }
  return llvm::Error::success();
}

/// Make runs a command that shares its jobserver even under -n, -t and -q, which must do nothing.
bool is_only_asked_by_make() {
  const std::string flags = environment_variable("MAKEFLAGS");
  const llvm::StringRef letters = llvm::StringRef(flags).split(' ').first;
  return llvm::all_of(letters, artifacts::is_word_char) &&
         letters.find_first_of("ntq") != llvm::StringRef::npos;
}

Expected<bool> build_as_asked(const BuildOptions& options, const std::vector<std::string>& given,
                              const std::vector<std::string>& arguments) {
  const auto dashes = llvm::find(arguments, "--");
  BuildSettings settings = KBUILD_TRY(make_settings(options, arguments));
  Plan plan = KBUILD_TRY(
      make_plan(options, {dashes == arguments.end() ? dashes : dashes + 1, arguments.end()}));
  settings.reads_file = options.reads;
  if (options.reads.empty() && options.lazy.empty()) settings.arguments = given;
  plan.tuning_files.assign(options.tunings.begin(), options.tunings.end());
  for (const std::string& file : plan.tuning_files)
    settings.watched_files.push_back(absolute_path(file));
  for (const Plan* each : plan.with_subplans())
    llvm::append_range(settings.watched_files, each->flags.named.files);
  llvm::append_range(settings.watched_files, plan.device_libraries());
  for (const std::string& argument : llvm::make_range(given.begin(), llvm::find(given, "--"))) {
    if (argument.starts_with('@') && llvm::sys::fs::is_regular_file(argument.substr(1)))
      settings.watched_files.push_back(absolute_path(argument.substr(1)));
  }
  for (const std::string& input : options.inputs) {
    if (options.only.empty() && llvm::sys::fs::is_directory(input))
      settings.source_folders.push_back(input);
  }
  return build(std::move(plan), settings);
}

Expected<bool> build_main(const std::vector<std::string>& given) {
  BuildOptions options;
  const std::vector<std::string> arguments = KBUILD_TRY(with_files_read(given, options));
  const std::vector<std::string> own(arguments.begin(), llvm::find(arguments, "--"));
  KBUILD_CHECK(refuse_misplaced_flags(options, own));
  KBUILD_CHECK(options.parse(own));
  if (!options.stamp.empty() && is_only_asked_by_make()) return true;
  Expected<bool> succeeded = build_as_asked(options, given, arguments);
  if (succeeded && *succeeded) return true;
  // An earlier pack would be installed or linked as if it were this build's.
  KBUILD_CHECK(joinErrors(succeeded.takeError(), remove_pack({options.pack, options.embed})));
  return false;
}

}  // namespace

const Subcommand build_command{"build", "compile sources into one file per kernel", build_help,
                               build_main};

}  // namespace kbuild::tool
