#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FormatVariadic.h>

#include "call/plan.hpp"
#include "call/shape.hpp"
#include "commands/commands.hpp"
#include "commands/options.hpp"
#include "commands/run/arguments.hpp"
#include "commands/run/elements.hpp"
#include "commands/run/values.hpp"
#include "support/files.hpp"
#include "support/json.hpp"

namespace kbuild::tool {
namespace {

using Array = Json::Array;
using Object = Json::Object;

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

  --grid X[,Y,Z]  --block X[,Y,Z]  --cluster X[,Y,Z]  --shared BYTES  --cooperative
                             replace the contract's geometry
  --save NAME=FILE.npy       write a buffer after the run
  --expect NAME=FILE.npy     compare it with a reference, or with a list
  --atol A  --rtol R  --ulps N   the tolerance of --expect (default: equal values)
  --repeat N                 run N times, and require the same bits
  --against ARTIFACT         require the same bits from another artifact
  --bench                    time it, and show bandwidth, registers and occupancy
  --dry-run                  only check the call; needs no GPU
  --seed N                   for random (default: 0)
  --device N                 (default: 0)
  --json                     report as one JSON object

Example:
  kbuild run out/demo/blas__saxpy.bin n=1048576 a=2 x=x.npy y=zeros --expect y=want.npy
)";

constexpr std::size_t previewed_elements = 8;

struct RunOptions : Options {
  RunOptions() : Options("run") {}

  cl::list<std::string> words = positionals();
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

/// Lines for people and an object for scripts, made together.
struct Report {
  void line(const std::string& text) { lines += text + '\n'; }
  void fail(const std::string& text) {
    failures.push_back(text);
    line("FAILED " + text);
  }

  std::string lines;
  Object json;
  Array failures;
};

Expected<Dim3> parse_dimensions(const cl::opt<std::string>& option) {
  if (option.getNumOccurrences() == 0) return Dim3();
  const std::vector<std::string_view> words = artifacts::split(option.getValue(), ",x");
  std::array<std::int64_t, 3> sizes{1, 1, 1};
  bool valid = !words.empty() && words.size() <= 3;
  for (std::size_t i = 0; valid && i < words.size(); ++i)
    valid = !llvm::StringRef(words[i]).getAsInteger(10, sizes[i]);
  if (!valid)
    return usage_error("--", option.ArgStr.str(), " takes one to three sizes, as in 16,16, not '",
                       option.getValue(), "'");
  return Dim3(sizes[0], sizes[1], sizes[2]);
}

Expected<LaunchOptions> launch_options(const RunOptions& options) {
  LaunchOptions launch{.cooperative = options.cooperative};
  launch.grid = KBUILD_TRY(parse_dimensions(options.grid));
  launch.block = KBUILD_TRY(parse_dimensions(options.block));
  launch.cluster = KBUILD_TRY(parse_dimensions(options.cluster));
  if (options.shared.getNumOccurrences() > 0) launch.shared_bytes = options.shared.getValue();
  return launch;
}

/// `--save` or `--expect`.
struct BufferOption {
  std::string name;
  std::string value;
  Output layout;
};

Expected<std::vector<BufferOption>> buffer_options(const cl::list<std::string>& given,
                                                   const Signature& signature,
                                                   const detail::CallPlan& plan) {
  std::vector<BufferOption> options;
  for (const llvm::StringRef text : given) {
    const auto [name, value] = text.split('=');
    if (value.empty())
      return usage_error("--", given.ArgStr.str(), " takes NAME=FILE.npy, not '", text.str(), "'");
    KBUILD_CHECK(find_parameter(signature, name.split('.').first).takeError());
    const auto buffer = llvm::find_if(plan.buffers(), [wanted = name](const auto& one) {
      return one.writable && detail::is_name_of(wanted, one.name, one.argument);
    });
    if (buffer == plan.buffers().end()) {
      return usage_error("--", given.ArgStr.str(), " names ", name.str(),
                         ", which is not a buffer that the kernel writes");
    }
    options.push_back({buffer->name, value.str(), buffer->layout});
  }
  return options;
}

Expected<Tensor> read_reference(const BufferOption& option) {
  const Tensor reference = as_numbers(KBUILD_TRY(read_tensor(option.value, *option.layout.type)));
  const Lanes lanes = Lanes::of(*option.layout.type);
  if (lanes.lane != nullptr ? Lanes::of(reference.type()).lane == nullptr
                            : reference.type() != *option.layout.type) {
    return failure("cannot compare ", option.name, ", which holds ", option.layout.type->name(),
                   ", with the ", reference.type().name(), " of ", option.value);
  }
  const std::size_t count = detail::element_count(*option.layout.shape) * lanes.count;
  if (reference.size() != count) {
    return failure("cannot compare ", option.name, ", which holds ", count, " values, with the ",
                   reference.size(), " of ", option.value);
  }
  return reference;
}

void report_call(const Signature& signature, const LaunchOptions& launch, Report& report) {
  const auto sizes = [](const Dim3& dim) {
    return std::vector{dim.x.value(), dim.y.value(), dim.z.value()};
  };
  report.json = Object{{"kernel", signature.name()},
                       {"grid", sizes(launch.grid)},
                       {"block", sizes(launch.block)},
                       {"shared_bytes", launch.shared_bytes.value()}};
  report.line(cat(signature.to_string(), "\n  grid(", join(sizes(launch.grid), ", "), ") block(",
                  join(sizes(launch.block), ", "), ") shared(", launch.shared_bytes.value(), ')'));
}

void report_results(const Invocation& invocation, Report& report) {
  Array outputs;
  for (const auto& [argument, name, tensor] : invocation.results) {
    const std::size_t shown = std::min(tensor.size(), previewed_elements);
    const Tensor start = as_numbers(
        Tensor(tensor.type(), {shown}, tensor.bytes().first(shown * tensor.type().size())));
    std::vector<std::string> preview;
    preview.reserve(start.size());
    for (std::size_t i = 0; i < start.size(); ++i)
      preview.push_back(start.element_text(i).substr(0, 70));
    report.line(cat(name, " = ", tensor.type().name(), '[', join(tensor.shape(), ", "), "] {",
                    join(preview, ", "), shown < tensor.size() ? ", ...}" : "}"));
    outputs.push_back(Object{{"name", name},
                             {"type", std::string(tensor.type().name())},
                             {"shape", tensor.shape()},
                             {"preview", preview}});
  }
  report.json["outputs"] = outputs;
  for (const Invocation::Finding& finding : invocation.findings) report.fail(finding.message);
}

Object report_comparison(const std::string& name, const Comparison& comparison, Report& report) {
  const std::string text = cat(name, ": ", comparison.summary);
  comparison.matches() ? report.line(text) : report.fail(text);
  return Object{{"name", name},
                {"elements", comparison.elements},
                {"mismatches", comparison.mismatches},
                {"worst_index", comparison.index},
                {"worst_error", comparison.error}};
}

void report_timing(const Kernel& kernel, Device device, const Timing& timing,
                   const LaunchOptions& launch, Report& report) {
  const auto threads =
      static_cast<int>(launch.block.x.value() * launch.block.y.value() * launch.block.z.value());
  const int blocks =
      kernel.occupancy(device, threads, static_cast<std::size_t>(launch.shared_bytes.value()));
  const int warps = (threads + 31) / 32;
  const double occupancy =
      32 * warps * blocks / static_cast<double>(device.limits().threads_per_multiprocessor);
  const double bandwidth =
      static_cast<double>(timing.buffer_bytes) / std::max(timing.median_microseconds, 1e-3) / 1e3;
  const int registers = kernel.attributes(device).registers;
  report.json["bench"] = Object{{"median_us", timing.median_microseconds},
                                {"p10_us", timing.p10_microseconds},
                                {"p90_us", timing.p90_microseconds},
                                {"samples", timing.samples},
                                {"gigabytes_per_second", bandwidth},
                                {"registers", registers},
                                {"occupancy", occupancy}};
  report.line(
      llvm::formatv("{0:f2} us median ({1:f2} to {2:f2} from p10 to p90, {3} samples) on {4}\n"
                    "{5:f1} GB/s with each buffer counted once, {6} registers, {7:p0} occupancy",
                    timing.median_microseconds, timing.p10_microseconds, timing.p90_microseconds,
                    timing.samples, device.name(), bandwidth, registers, occupancy));
}

llvm::Error execute(const RunOptions& options, const std::vector<std::string>& words,
                    Report& report) {
  const InvokeOptions invoke_options{KBUILD_TRY(launch_options(options))};
  const Signature signature = load_signature(words[0]);
  const CallArguments given =
      KBUILD_TRY(CallArguments::parse(signature, {words.begin() + 1, words.end()}, options.seed));
  const detail::SignatureState& state = detail::state_of(signature);
  const bool needs_device = state.reads(artifacts::LaunchFact::sm_count) && !options.dry_run;
  const detail::CallPlan call(signature, given.described(), invoke_options.launch,
                              needs_device ? Device(options.device).limits().multiprocessors
                                           : detail::imagined_multiprocessors);
  const auto saves = KBUILD_TRY(buffer_options(options.saves, signature, call));
  const auto expects = KBUILD_TRY(buffer_options(options.expects, signature, call));
  std::vector<Tensor> references;
  references.reserve(expects.size());
  for (const BufferOption& expect : expects)
    references.push_back(KBUILD_TRY(read_reference(expect)));
  if (!options.against.empty())
    validate(load_signature(options.against), given.described(), invoke_options.launch);
  report_call(signature, call.launch(), report);
  if (options.dry_run) {
    for (const Fault& overlap : call.restricted_overlaps()) report.fail(overlap.message);
    report.line("the call is valid; it was not run");
    return llvm::Error::success();
  }

  const Kernel kernel = load_kernel(words[0]);
  const Stream stream{Device(options.device)};
  report.json["device"] = stream.device().name();
  const HostArguments arguments = given.with_data(call);
  const Invocation invocation = invoke(kernel, stream, arguments, invoke_options);
  report_results(invocation, report);
  for (const BufferOption& save : saves)
    KBUILD_CHECK(update_output(save.value, to_npy(invocation[save.name]), "\x93NUMPY"));
  Array comparisons;
  for (std::size_t i = 0; i < expects.size(); ++i) {
    const Comparison comparison = compare(as_numbers(invocation[expects[i].name]), references[i],
                                          {options.atol, options.rtol, options.ulps});
    comparisons.push_back(report_comparison(expects[i].name, comparison, report));
  }
  report.json["comparisons"] = comparisons;
  if (options.repeat > 1) {
    const auto difference =
        find_instability(kernel, stream, arguments, options.repeat, invoke_options);
    report.json["stable"] = !difference;
    difference ? report.fail("not bit-stable: " + *difference)
               : report.line(cat("bit-stable over ", options.repeat.getValue(), " runs"));
  }
  if (!options.against.empty()) {
    // Two builds of one source would clash in one Loader.
    const auto difference = first_difference(
        invocation, invoke(Loader().load(options.against), stream, arguments, invoke_options));
    report.json["same_as_other"] = !difference;
    difference
        ? report.fail(cat("it differs from ", options.against.getValue(), " in ", *difference))
        : report.line("the same bits as " + options.against);
  }
  if (options.bench)
    report_timing(kernel, stream.device(), time_kernel(kernel, stream, arguments, invoke_options),
                  call.launch(), report);
  return llvm::Error::success();
}

Expected<bool> run_main(const std::vector<std::string>& arguments) {
  // A space keeps a negative number from being taken for an option.
  std::vector<std::string> shielded = arguments;
  for (std::string& word : shielded) {
    if (word.size() > 1 && word[0] == '-' && (artifacts::is_digit(word[1]) || word[1] == '.'))
      word.insert(0, " ");
  }
  RunOptions options;
  KBUILD_CHECK(options.parse(shielded));
  if (options.words.empty()) return usage_error("name the artifact to run");
  if (options.repeat < 1 || !(options.atol >= 0 && options.rtol >= 0))
    return usage_error("--repeat is at least 1, and a tolerance at least 0");
  std::vector<std::string> words;
  for (const llvm::StringRef word : options.words) words.push_back(word.ltrim(' ').str());

  Report report;
  std::optional<std::string> fault;
  try {
    llvm::Error error = execute(options, words, report);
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
