#include <llvm/Support/FileSystem.h>

#include <bit>

#include "commands/collection.hpp"
#include "commands/commands.hpp"
#include "commands/options.hpp"
#include "commands/tune/summary.hpp"
#include "commands/tune/tuner.hpp"
#include "package/tuning/baking.hpp"

namespace kbuild::tool {
namespace {

constexpr std::string_view tune_help =
    R"(Usage: kbuild tune DIR [FAMILY] [NAME=VALUE...] -o FILE [options]

Checks and times each variant of a family on the GPU, and writes a tuning file to commit. If FILE
is there already, it keeps its shapes, and only what is new or has changed is measured.

The words are those of 'kbuild run'. An integer may list sizes (m=1,8,64), and every combination
is tuned. A select axis may list the values to tune (T=f16). Buffers of integers must be given,
as in index=iota or weights=random; the others are random unless given.

  --calls FILE           tune for the calls that a program made under KBUILD_RECORD=FILE
  --calls DIR            tune on the calls and the data that KBUILD_CAPTURE has saved
  --reference ARTIFACT   the kernel whose results are right (default: the first variant)
  --rtol R  --atol A     how far a result may differ (default: by its type and its typical size)
  --scratch NAME         a buffer that holds no result
  --cold                 empty the L2 cache before each launch
  --again                measure everything anew
  --timeout SECONDS      reject a variant that takes longer (default: 20)
  --device N             (default: 0)
  --chart FILE.svg       (default: FILE with .svg added)
  --pack FILE            also do 'kbuild pack' with this tuning; --only-winners goes with it

Example:
  kbuild tune out gemm m=1,16,256 n=4096 k=4096 -o gemm.tuning --pack demo.kpack --only-winners
)";

struct TuneOptions : Options {
  TuneOptions() : Options("tune") {}

  cl::list<std::string> words = positionals();
  cl::opt<std::string> output = option<std::string>("o");
  cl::opt<std::string> calls = option<std::string>("calls");
  cl::opt<std::string> reference = option<std::string>("reference");
  cl::opt<double> rtol = option<double>("rtol");
  cl::opt<double> atol = option<double>("atol");
  cl::list<std::string> scratch = list("scratch");
  cl::opt<bool> cold = option<bool>("cold");
  cl::opt<bool> again = option<bool>("again");
  cl::opt<unsigned> timeout = option<unsigned>("timeout", cl::init(20));
  cl::opt<int> device = option<int>("device");
  cl::opt<std::string> chart = option<std::string>("chart");
  cl::opt<std::string> pack = option<std::string>("pack");
  cl::opt<bool> only_winners = option<bool>("only-winners");
};

/// One selection of a family, and the calls that it is to be tuned for.
struct Contest {
  const artifacts::Variant& about() const { return *rivals[0]->kernel->variant; }
  bool has(const TuningTable& table) const {
    return table.family == without_package(about().family) &&
           table.selection == about().selection();
  }

  Rivals rivals;
  std::vector<CallWords> calls;
};

/// `wanted` is `fn`, `mod::fn` or `pkg::mod::fn`, or empty for all.
Expected<std::vector<Contest>> contests_in(const std::vector<artifacts::Container>& all,
                                           const std::string& wanted, bool needs_one_family) {
  std::map<std::string, Rivals> by_selection;
  std::set<std::string> present, matching;
  for (const artifacts::Container& artifact : all) {
    const artifacts::Variant& variant = *artifact.kernel->variant;
    present.insert(variant.family);
    if (!wanted.empty() && !("::" + variant.family).ends_with("::" + wanted)) continue;
    matching.insert(variant.family);
    by_selection[cat(variant.family, ' ', variant.selection())].push_back(&artifact);
  }
  if (present.empty())
    return failure("there is no family to tune; make one with KBUILD_FAMILY or --family");
  if (matching.empty())
    return usage_error("there is no family '", wanted, "'; there is ", join(present, ", "));
  if (matching.size() > 1 && needs_one_family)
    return usage_error("name the family to tune: ", join(matching, " or "));
  std::vector<Contest> contests;
  for (auto& [selection, rivals] : by_selection) {
    std::ranges::sort(rivals, {}, [](const auto* one) { return one->kernel->variant->order; });
    contests.push_back({std::move(rivals)});
  }
  return contests;
}

/// `words` are without the selection's.
Expected<std::vector<CallWords>> calls_for(const Contest& contest, const CallWords& words,
                                           const std::vector<RecordedCall>& recorded,
                                           const Tuning& tuning) {
  const Signature signature = signature_of(*contest.rivals[0]);
  std::vector<CallWords> bases;
  for (const RecordedCall& call : recorded) {
    if (call.family != without_package(contest.about().family)) continue;
    std::optional<CallWords> own = without_selection(contest.about(), call.words);
    if (own && call.saved) own = KBUILD_TRY(call.saved->words_for(signature));
    if (own) bases.push_back(std::move(*own));
  }
  bases = thinned(signature, bases);
  if (!recorded.empty()) return bases.empty() ? bases : combine_calls(signature, bases, words);
  const bool takes_no_sizes = shape_inputs(detail::state_of(signature)).empty();
  const bool gives_sizes = !shape_of(signature, words).empty();
  // Without sizes, the words amend the shapes that the file has. So another GPU gets the same ones.
  for (const TuningTable& table : tuning.tables) {
    for (const CallWords& call : table.shapes) {
      if (!gives_sizes && contest.has(table) && !errorToBool(check_call(contest.rivals, call)))
        bases.push_back(call);
    }
  }
  if (bases.empty() && (!words.empty() || takes_no_sizes || tuning.tables.empty()))
    bases.emplace_back();
  return bases.empty() ? bases : combine_calls(signature, bases, words);
}

/// Leaves only the contests that have calls. Each call must suit some selection.
llvm::Error give_calls(std::vector<Contest>& contests, const CallWords& words,
                       const std::vector<RecordedCall>& recorded, const Tuning& tuning) {
  std::map<CallWords, std::string> refusals;
  std::set<CallWords> taken;
  for (Contest& contest : contests) {
    const std::optional<CallWords> own = without_selection(contest.about(), words);
    if (!own) continue;
    for (const CallWords& call : KBUILD_TRY(calls_for(contest, *own, recorded, tuning))) {
      auto whole = with_inferred_sizes(contest.rivals, call);
      if (llvm::Error error = whole ? check_call(contest.rivals, *whole) : whole.takeError()) {
        refusals.emplace(call, toString(std::move(error)));
      } else {
        KBUILD_CHECK(require_integers(signature_of(*contest.rivals[0]), call));
        contest.calls.push_back(std::move(*whole));
        taken.insert(call);
      }
    }
  }
  for (const auto& [call, refusal] : refusals) {
    if (!taken.contains(call)) return failure(refusal);
  }
  const std::string present = join(contests, ", ", [](const Contest& one) {
    return llvm::StringRef(cat(one.about().family, ' ', one.about().selection())).rtrim().str();
  });
  std::erase_if(contests, [](const Contest& contest) { return contest.calls.empty(); });
  if (!contests.empty()) return llvm::Error::success();
  return usage_error("no call is given for any of ", present, "; name sizes, as in n=1024,65536");
}

Expected<Tuner::Settings> settings_of(const TuneOptions& options) {
  if (!(options.rtol >= 0 && options.atol >= 0) || options.timeout == 0)
    return usage_error("a tolerance is at least 0, and --timeout at least 1");
  if (options.only_winners && options.pack.empty())
    return usage_error("--only-winners needs --pack, which is what it thins");
  const auto bits_of = [](const cl::opt<double>& option) {
    return option.getNumOccurrences() > 0
               ? std::optional(std::bit_cast<std::uint64_t>(option.getValue()))
               : std::nullopt;
  };
  Tuner::Settings settings{{"",
                            {options.scratch.begin(), options.scratch.end()},
                            bits_of(options.rtol),
                            bits_of(options.atol),
                            options.cold},
                           options.again,
                           llvm::sys::fs::is_directory(options.words[0])};
  if (options.reference.empty()) return settings;
  const artifacts::Container reference = detail::find_artifact(options.reference);
  settings.rules.reference =
      write_container(&*reference.kernel, reference.unit_hash, &*reference.unit);
  return settings;
}

llvm::Error tune(const TuneOptions& options, const Tuner::Settings& settings,
                 const Contest& contest, TrialRunner& runner, Tuning& tuning) {
  const TrialRunner::Gpu gpu = KBUILD_TRY(runner.gpu());
  Rivals rivals = contest.rivals;
  std::erase_if(rivals, [&](const artifacts::Container* variant) {
    return code_of(*variant->kernel, *variant->unit, gpu.capability).empty();
  });
  if (rivals.empty()) {
    return failure(contest.about().family, " was not built for ", gpu.name, "; add ",
                   gpu.capability, " to its architectures");
  }
  auto table = llvm::find_if(tuning.tables, [&](const TuningTable& one) {
    return contest.has(one) && one.gpu == gpu.name &&
           std::cmp_equal(one.capability, gpu.capability);
  });
  if (table == tuning.tables.end()) {
    table = tuning.tables.insert(
        table, {without_package(contest.about().family), contest.about().selection(),
                static_cast<std::uint32_t>(gpu.capability), options.cold, gpu.name});
  }
  Console console;
  Tuner tuner(settings, runner, console, rivals, *table);
  tuner.add(contest.calls);
  const std::vector<std::size_t> open = KBUILD_TRY(tuner.plan());
  const std::vector<CallWords> sizes = distinguishing_sizes(*table);
  console.begin(open.size(), static_cast<double>(open.size()));
  for (const std::size_t shape : open) {
    const std::string subject = cat(table->subject(), ' ', join(sizes[shape], " "));
    if (llvm::Error error = tuner.measure(shape)) {
      console.end();
      return failure("cannot tune ", subject, ": ", toString(std::move(error)));
    }
    // A run that is stopped keeps what it has measured.
    if (tuner.has_probed()) KBUILD_CHECK(update_file(options.output, tuning.text()));
    console.advance(subject, 1);
  }
  console.end();
  llvm::outs() << summary_of(*table, tuner.earlier_choices())
               << (open.empty() ? "  nothing was new, so nothing was measured\n" : "");
  llvm::outs().flush();
  return update_file(options.output, tuning.text());
}

Expected<bool> tune_main(const std::vector<std::string>& arguments) {
  TuneOptions options;
  KBUILD_CHECK(options.parse(arguments));
  if (options.words.empty() || options.output.empty())
    return usage_error("name the output folder of 'kbuild build', and the tuning file with -o");
  const Tuner::Settings settings = KBUILD_TRY(settings_of(options));
  const std::string& place = options.words[0];
  CallWords words(options.words.begin() + 1, options.words.end());
  std::string family;
  if (!words.empty() && words[0].find('=') == std::string::npos) {
    family = words[0];
    words.erase(words.begin());
  }
  for (const llvm::StringRef word : words) {
    if (word.split('=').second.empty() || word.contains('\n'))
      return usage_error("'", word.str(), "' is not NAME=VALUE, as in n=1024,4096");
  }

  std::vector<artifacts::Container> variants;
  KBUILD_CHECK(for_each_artifact(place, [&](const std::string&, artifacts::Container& artifact) {
    if (artifact.kernel->variant) variants.push_back(std::move(artifact));
  }));
  const FileLock lock = KBUILD_TRY(FileLock::take(options.output, [&] {
    llvm::errs() << "kbuild: waiting for another run that tunes " << options.output << '\n';
  }));
  Tuning tuning;
  if (llvm::sys::fs::exists(options.output)) tuning = KBUILD_TRY(Tuning::read({options.output}));
  std::vector<RecordedCall> recorded;
  if (!options.calls.empty()) recorded = KBUILD_TRY(read_recorded_calls(options.calls));
  std::vector<Contest> contests = KBUILD_TRY(contests_in(variants, family, !words.empty()));
  KBUILD_CHECK(give_calls(contests, words, recorded, tuning));

  TrialRunner runner(options.device, std::chrono::seconds(options.timeout));
  for (const Contest& contest : contests)
    KBUILD_CHECK(tune(options, settings, contest, runner, tuning));
  const std::string chart = options.chart.empty() ? options.output + ".svg" : options.chart;
  KBUILD_CHECK(update_output(chart, chart_of(tuning), chart_start));
  llvm::outs() << cat("kbuild: wrote ", options.output.getValue(), " and ", chart, '\n');
  if (options.pack.empty()) return true;
  KBUILD_CHECK(write_pack(
      place, {.output = options.pack, .tuning = &tuning, .only_winners = options.only_winners}));
  return true;
}

}  // namespace

const Subcommand tune_command{"tune", "find a family's fastest right variants", tune_help,
                              tune_main};

}  // namespace kbuild::tool
