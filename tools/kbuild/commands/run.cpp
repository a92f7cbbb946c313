#include <unistd.h>

#include "commands/commands.hpp"
#include "commands/options.hpp"
#include "commands/run/runner.hpp"
#include "commands/run/values.hpp"
#include "commands/run/watch.hpp"

namespace kbuild::tool {
namespace {

constexpr std::string_view run_help = R"(Usage: kbuild run ARTIFACT ARG... [options]

Checks a call, runs it on the GPU between guard bytes, and shows what the kernel wrote.
Arguments go by name (n=4) or in order. A buffer is one of:

  FILE.npy                   bf16 and fp8 as their bits, in uint16 and uint8
  1,2,3                      a list
  zeros ones iota random     sized by the contract, or as in zeros:1024 and random:4x8
  out                        the same, but poisoned, so elements never written are reported
  same:NAME                  the memory of another buffer
  null

An integer that is a dimension of a given buffer may be left out, and so may an output().
A struct goes by its members (job.n=4 job.q=q.npy); with job=zeros, the rest are zero.
A tensor map is a buffer and its options (map=a.npy map.box=8x32 map.swizzle=128).

  --call DIR                 replay a call that KBUILD_CAPTURE has saved, and compare the results
  --watch [-- BUILD_ARGS]    build the kernel and run it again whenever its source is saved
  --grid X[,Y,Z]  --block X[,Y,Z]  --cluster X[,Y,Z]  --shared BYTES  --cooperative
                             replace the contract's geometry
  --save NAME=FILE.npy       write a buffer after the run
  --expect NAME=FILE.npy     compare it with a reference, or with a list
  --atol A  --rtol R  --ulps N   the tolerance of --expect, --call and --against
  --repeat N                 run N times, and require the same bits
  --against ARTIFACT         require the same bits from another artifact
  --bench                    time it, and show bandwidth, registers and occupancy; with
                             --against, also time both in turns
  --dry-run                  only check the call; needs no GPU
  --seed N                   for random (default: 0)
  --device N                 (default: 0)
  --json                     report as one JSON object

Examples:
  kbuild run out/demo/blas__saxpy.bin --call calls/blas__saxpy-1 --watch
  kbuild run out/demo/blas__saxpy.bin n=1048576 a=2 x=x.npy y=zeros --expect y=want.npy
)";

struct RunOptions : Options {
  RunOptions() : Options("run") {}

  cl::list<std::string> words = positionals();
  cl::opt<std::string> call = option<std::string>("call");
  cl::opt<bool> watch = option<bool>("watch");
  /// For --watch: the artifact to run in the named one's place, once the standard input has a byte.
  cl::opt<std::string> rebuilt = option<std::string>("internal-rebuilt");
  cl::opt<std::string> grid = option<std::string>("grid");
  cl::opt<std::string> block = option<std::string>("block");
  cl::opt<std::string> cluster = option<std::string>("cluster");
  cl::opt<unsigned long long> shared = option<unsigned long long>("shared");
  cl::opt<bool> cooperative = option<bool>("cooperative");
  cl::list<std::string> saves = list("save");
  cl::list<std::string> expects = list("expect");
  cl::opt<double> atol = option<double>("atol");
  cl::opt<double> rtol = option<double>("rtol");
  cl::opt<unsigned long long> ulps = option<unsigned long long>("ulps");
  cl::opt<int> repeat = option<int>("repeat", cl::init(1));
  cl::opt<std::string> against = option<std::string>("against");
  cl::opt<bool> bench = option<bool>("bench");
  cl::opt<bool> dry_run = option<bool>("dry-run");
  cl::opt<unsigned long long> seed = option<unsigned long long>("seed");
  cl::opt<int> device = option<int>("device");
  cl::opt<bool> json = option<bool>("json");
};

Expected<Dim3> parse_dimensions(const cl::opt<std::string>& option) {
  if (option.getNumOccurrences() == 0) return Dim3();
  if (const std::optional<Dim3> sizes = parse_sizes(option.getValue())) return *sizes;
  return usage_error("--", option.ArgStr.str(), " takes one to three sizes, as in 16,16, not '",
                     option.getValue(), "'");
}

Expected<LaunchOptions> launch_options(const RunOptions& options) {
  LaunchOptions launch{.cooperative = options.cooperative};
  launch.grid = KBUILD_TRY(parse_dimensions(options.grid));
  launch.block = KBUILD_TRY(parse_dimensions(options.block));
  launch.cluster = KBUILD_TRY(parse_dimensions(options.cluster));
  if (options.shared.getNumOccurrences() > 0) launch.shared_bytes = options.shared.getValue();
  return launch;
}

Expected<RunRequest> request_of(const RunOptions& options) {
  if (options.words.empty()) return usage_error("name the artifact to run");
  if (options.repeat < 1 || !(options.atol >= 0 && options.rtol >= 0))
    return usage_error("--repeat is at least 1, and a tolerance at least 0");
  const LaunchOptions launch = KBUILD_TRY(launch_options(options));
  RunRequest request{.artifact = options.rebuilt.empty() ? options.words[0] : options.rebuilt,
                     .saved_call = options.call,
                     .against = options.against,
                     .launch = launch,
                     .saves = {options.saves.begin(), options.saves.end()},
                     .expects = {options.expects.begin(), options.expects.end()},
                     .repeat = options.repeat,
                     .is_timed = options.bench,
                     .is_dry = options.dry_run,
                     .seed = options.seed,
                     .device = options.device};
  for (const llvm::StringRef word : llvm::drop_begin(options.words))
    request.words.push_back(word.ltrim(' ').str());
  if (options.atol > 0 || options.rtol > 0 || options.ulps > 0)
    request.tolerance = {options.atol, options.rtol, options.ulps};
  return request;
}

Expected<bool> run_main(const std::vector<std::string>& arguments) {
  const auto dashes =
      llvm::is_contained(arguments, "--watch") ? llvm::find(arguments, "--") : arguments.end();
  // A space keeps a negative number from being taken for an option.
  std::vector<std::string> shielded(arguments.begin(), dashes);
  for (std::string& word : shielded) {
    if (word.size() > 1 && word[0] == '-' && (artifacts::is_digit(word[1]) || word[1] == '.'))
      word.insert(0, " ");
  }
  RunOptions options;
  KBUILD_CHECK(options.parse(shielded));
  const RunRequest request = KBUILD_TRY(request_of(options));
  if (options.watch && options.rebuilt.empty())
    return watch(request.artifact, {arguments.begin(), dashes},
                 {dashes == arguments.end() ? dashes : dashes + 1, arguments.end()});

  if (!options.rebuilt.empty()) dup2(STDOUT_FILENO, STDERR_FILENO);  // for the watcher to show
  RunReport report;
  std::optional<std::string> fault;
  try {
    // Starting CUDA takes longer than most builds, so it is done before there is one.
    const auto ready = options.rebuilt.empty() || request.is_dry
                           ? std::nullopt
                           : std::optional<Stream>(Device(request.device));
    if (!options.rebuilt.empty() && std::getchar() == EOF) return false;
    llvm::Error error = run_call(request, report);
    if (error.isA<UsageError>()) return error;
    if (error) fault = toString(std::move(error));
  } catch (const Error& error) {
    fault = error.what();
    report.json["error_code"] = to_string(error.code());
  } catch (const std::bad_alloc&) {
    fault = "the buffers do not fit in this machine's memory; use smaller sizes";
  }
  const bool ok = !fault && report.failures.empty();
  report.json["ok"] = ok;
  report.json["failures"] = report.failures;
  if (fault) report.json["error"] = *fault;
  llvm::outs() << (options.json ? Json(report.json).text() : report.lines);
  if (fault) return failure(*fault);
  return ok;
}

}  // namespace

const Subcommand run_command{"run", "check, run, verify and time a kernel", run_help, run_main};

}  // namespace kbuild::tool
