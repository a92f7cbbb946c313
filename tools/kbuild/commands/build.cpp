#include "driver/driver.hpp"

#include <llvm/Support/Threading.h>

#include <map>

#include "artifacts/names.hpp"
#include "commands/commands.hpp"
#include "commands/options.hpp"
#include "scan/tokens.hpp"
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
  --export 'NAME=K<A>'   instantiate a template as the kernel NAME
  --only GLOB            build only these kernels, and leave the others as they are
  --prune                remove the artifacts of sources that are not listed
  --backend B            auto (default), nvrtc or nvcc
  --whole                compile each source in one piece, and so report errors in code that
                         no kernel reaches
  --cuda-path DIR        the toolkit (default: CUDA_HOME, CUDA_PATH, PATH, /usr/local/cuda)

How:
  -j N                   compilers at once (default: one a core, and at most one for 2 GB of memory)
  --timeout SECONDS      stop a compiler that takes longer (default: never)
  --cache-dir DIR        (default: KBUILD_CACHE_DIR, else ~/.cache/kbuild)
  --cache-size SIZE      (default: KBUILD_CACHE_SIZE, else 5G)
  --no-cache             neither read nor write the cache
  --explain              say what each group of kernels reaches, and why it was compiled
  --trace FILE           write a timeline that Perfetto opens

For build systems:
  @FILE                  read arguments from FILE, one a line
  --stamp FILE           touch FILE on success
  --depfile FILE         write the stamp's dependencies, for Make or Ninja
  --rebuild-command TEXT what the loader tells the user to run after a failure

Examples:
  kbuild build blas.cu -o out -p demo --arch 80,90
  kbuild build kernels/ -o out -p engine -I include --prune -- --use_fast_math
)";

struct BuildOptions : Options {
  BuildOptions() : Options("build") {}

  cl::list<std::string> inputs = positionals();
  cl::opt<std::string> out_dir = option<std::string>("o");
  cl::opt<std::string> package = option<std::string>("p");
  cl::opt<std::string> root = option<std::string>("root");
  cl::list<std::string> archs = list("arch");
  cl::list<std::string> include_dirs = list("I", cl::Prefix);
  cl::list<std::string> defines = list("D", cl::Prefix);
  cl::list<std::string> undefines = list("U", cl::Prefix);
  cl::list<std::string> exports = list("export");
  cl::list<std::string> only = list("only");
  cl::opt<bool> prune = option<bool>("prune");
  cl::opt<std::string> backend = option<std::string>("backend", cl::init("auto"));
  cl::opt<bool> whole = option<bool>("whole");
  cl::opt<std::string> cuda_path = option<std::string>("cuda-path");
  cl::opt<unsigned> jobs = option<unsigned>("j", cl::Prefix);
  cl::opt<unsigned> timeout = option<unsigned>("timeout");
  cl::opt<std::string> cache_dir = option<std::string>("cache-dir");
  cl::opt<std::string> cache_size = option<std::string>("cache-size");
  cl::opt<bool> no_cache = option<bool>("no-cache");
  cl::opt<bool> explain = option<bool>("explain");
  cl::opt<std::string> trace = option<std::string>("trace");
  cl::opt<std::string> stamp = option<std::string>("stamp");
  cl::opt<std::string> depfile = option<std::string>("depfile");
  cl::opt<std::string> rebuild_command = option<std::string>("rebuild-command");
};

/// -I, -D and -U as compiler flags, in the order given.
std::vector<std::string> preprocessor_flags(const BuildOptions& options) {
  std::map<unsigned, std::string> by_position;
  for (const cl::list<std::string>& values :
       {std::cref(options.include_dirs), std::cref(options.defines),
        std::cref(options.undefines)}) {
    for (unsigned i = 0; i < values.size(); ++i) {
      by_position[values.getPosition(i)] = cat('-', values.ArgStr.str(), '=', values[i]);
    }
  }
  std::vector<std::string> flags;
  flags.reserve(by_position.size());
  for (const auto& [position, flag] : by_position) flags.push_back(flag);
  return flags;
}

Expected<Export> parse_export(llvm::StringRef text) {
  const bool is_named = text.find('=') < text.find_first_of("<(");
  Export parsed{is_named ? text.split('=').first.trim().str() : "",
                (is_named ? text.split('=').second : text).trim().str()};
  const bool is_plain =
      llvm::all_of(parsed.name, [](char c) { return artifacts::is_word_char(c) || c == ':'; });
  if (parsed.kernel.empty() || !is_plain || text.find_first_of("\r\n") != llvm::StringRef::npos) {
    return usage_error(
        "--export takes NAME=kernel<args>, where NAME has letters, digits, _ and ::, not '",
        text.str(), "'");
  }
  return parsed;
}

Expected<Plan> make_plan(const BuildOptions& options,
                         const std::vector<std::string>& compiler_flags) {
  if (options.inputs.empty()) return usage_error("name a source or a folder to build");
  if (options.out_dir.empty()) return usage_error("name the output folder with -o");
  if (options.package.empty()) return usage_error("name the package with -p");
  if (options.package.find_first_of("/:.") != std::string::npos) {
    return usage_error("the package '", options.package.getValue(),
                       "' is one name, with no '/', ':' or '.'");
  }
  Plan plan{.package = artifacts::sanitize(options.package),
            .compiles_whole = options.whole,
            .only = {options.only.begin(), options.only.end()}};
  if (options.backend == "nvrtc" || options.backend == "nvcc") {
    plan.backend = options.backend == "nvcc" ? Backend::nvcc : Backend::nvrtc;
  } else if (options.backend != "auto") {
    return usage_error("--backend is auto, nvrtc or nvcc, not '", options.backend.getValue(), "'");
  }
  std::vector<std::string> flags = preprocessor_flags(options);
  flags.insert(flags.end(), compiler_flags.begin(), compiler_flags.end());
  plan.flags = KBUILD_TRY(Flags::parse(flags));
  if (plan.backend == Backend::nvrtc && !plan.flags.nvcc_only.empty()) {
    return usage_error("only nvcc knows the flag ", plan.flags.nvcc_only,
                       "; leave it out, or leave out --backend nvrtc");
  }
  for (const std::string& text : options.exports)
    plan.exports.push_back(KBUILD_TRY(parse_export(text)));
  plan.sources =
      KBUILD_TRY(find_sources({options.inputs.begin(), options.inputs.end()}, options.root));
  plan.toolkit = KBUILD_TRY(Toolkit::find(options.cuda_path));
  plan.host_compiler = find_host_compiler(plan.flags.ccbin);
  for (const Source& source : plan.sources)
    plan.mounts.try_emplace(source.root, plan.flags, plan.toolkit, source.root);
  return plan;
}

Expected<BuildSettings> make_settings(const BuildOptions& options,
                                      const std::vector<std::string>& arguments) {
  if (!options.depfile.empty() && options.stamp.empty())
    return usage_error("--depfile needs --stamp, which is its target");
  if (options.jobs > 4096) return usage_error("-j is at most 4096");
  if (llvm::is_contained(options.archs, ""))
    return usage_error("--arch is empty; name one, as in 90");
  const std::string typed = cat("cd ", shell_quoted(real_path(".")), " && kbuild build ",
                                join(arguments, " ", shell_quoted));
  return BuildSettings{
      .out_dir = options.out_dir,
      .archs = join(options.archs, ","),
      .cache = options.no_cache
                   ? CacheSettings{}
                   : KBUILD_TRY(CacheSettings::resolve(options.cache_dir, options.cache_size)),
      .jobs = options.jobs != 0 ? options.jobs
                                : default_jobs(llvm::hardware_concurrency().compute_thread_count(),
                                               available_memory()),
      .timeout = std::chrono::seconds(options.timeout),
      .prune = options.prune,
      .explain = options.explain,
      .trace_file = options.trace,
      .depfile = options.depfile,
      .stamp = options.stamp,
      .rebuild_command = options.rebuild_command.empty() ? typed : options.rebuild_command};
}

/// `@FILE` stands for that file's lines, each one argument with no quoting.
Expected<std::vector<std::string>> with_files_read(const std::vector<std::string>& given) {
  std::vector<std::string> arguments;
  for (const std::string& argument : given) {
    if (!argument.starts_with('@') || llvm::is_contained(arguments, "--")) {
      arguments.push_back(argument);
      continue;
    }
    const std::string text = KBUILD_TRY(read_file(argument.substr(1)));
    for (const std::string_view line : artifacts::split(without_mark(text), "\r\n"))
      arguments.emplace_back(line);
  }
  return arguments;
}

Expected<bool> build_main(const std::vector<std::string>& given) {
  const std::vector<std::string> arguments = KBUILD_TRY(with_files_read(given));
  const auto dashes = llvm::find(arguments, "--");
  BuildOptions options;
  KBUILD_CHECK(options.parse({arguments.begin(), dashes}));
  const BuildSettings settings = KBUILD_TRY(make_settings(options, arguments));
  Plan plan = KBUILD_TRY(
      make_plan(options, {dashes == arguments.end() ? dashes : dashes + 1, arguments.end()}));
  return build(std::move(plan), settings);
}

}  // namespace

const Subcommand build_command{"build", "compile sources into one file per kernel", build_help,
                               build_main};

}  // namespace kbuild::tool
