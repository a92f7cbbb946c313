#include "commands/run/runner.hpp"

#include "call/guarded_run.hpp"
#include "call/saved_memory.hpp"
#include "call/shape.hpp"
#include "commands/run/arguments.hpp"
#include "commands/run/elements.hpp"
#include "commands/run/saved_call.hpp"
#include "commands/run/values.hpp"
#include "commands/tune/calls.hpp"
#include "support/files.hpp"

namespace kbuild::tool {
namespace {

using detail::CallPlan;

/// `--save` or `--expect`.
struct BufferOption {
  std::string name;
  std::string value;
  Output layout;
};

Expected<std::vector<BufferOption>> buffer_options(const char* option,
                                                   const std::vector<std::string>& given,
                                                   const Signature& signature,
                                                   const detail::CallPlan& plan) {
  std::vector<BufferOption> options;
  for (const llvm::StringRef text : given) {
    const auto [name, value] = text.split('=');
    if (value.empty())
      return usage_error("--", option, " takes NAME=FILE.npy, not '", text.str(), "'");
    KBUILD_CHECK(find_parameter(signature, name.split('.').first).takeError());
    const auto buffer = llvm::find_if(plan.buffers(), [wanted = name](const auto& one) {
      return one.writable && detail::is_name_of(wanted, one.name, one.argument);
    });
    if (buffer == plan.buffers().end()) {
      return usage_error("--", option, " names ", name.str(),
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

/// A kernel with variables of its own, and what those hold at the start of a run.
struct Build {
  Build(const std::string& artifact, const CallArguments& given, StreamView stream)
      : kernel(Loader().load(artifact)),
        unknown_variables(given.write_variables(kernel, stream)),
        variables(stream) {
    variables.save_variables(kernel);
  }

  Kernel kernel;
  std::vector<std::string> unknown_variables;
  detail::SavedMemory variables;
};

class Runner {
 public:
  Runner(const RunRequest& request, RunReport& report)
      : request_(request), report_(report), signature_(load_signature(request.artifact)) {}

  llvm::Error run() {
    if (!request_.saved_call.empty()) saved_ = KBUILD_TRY(SavedCall::read(request_.saved_call));
    words_ = KBUILD_TRY(all_words());
    const CallArguments given = KBUILD_TRY(CallArguments::parse(signature_, words_, request_.seed));
    const bool needs_device =
        detail::state_of(signature_).reads(artifacts::LaunchFact::sm_count) && !request_.is_dry;
    const CallPlan plan(signature_, given.described(), options_for(signature_, given).launch,
                        needs_device ? Device(request_.device).limits().multiprocessors
                                     : detail::imagined_multiprocessors);
    saves_ = KBUILD_TRY(buffer_options("save", request_.saves, signature_, plan));
    expects_ = KBUILD_TRY(buffer_options("expect", request_.expects, signature_, plan));
    report_call(signature_, plan.launch(), report_);
    expect_saved_results(plan);
    for (const BufferOption& expect : expects_)
      references_.push_back(KBUILD_TRY(read_reference(expect)));
    if (!request_.against.empty()) {
      const Signature other = load_signature(request_.against);
      validate(other, given.described(), options_for(other, given).launch);
    }
    if (!request_.is_dry) return launch(given, plan);
    for (const Fault& overlap : plan.restricted_overlaps()) report_.fail(overlap.message);
    report_.line("the call is valid; it was not run");
    return llvm::Error::success();
  }

 private:
  Expected<CallWords> all_words() const {
    if (!saved_) return request_.words;
    CallWords words = KBUILD_TRY(saved_->words_for(signature_));
    const auto replace = [&](llvm::StringRef word) {
      // Other data no longer lies where the saved data did.
      const std::string own = word.split('=').first.str();
      std::erase_if(words, [&](const std::string& old) {
        return old.starts_with(own + ".at=") || old.starts_with(own + ".type=");
      });
      set_word(words, word.str());
    };
    // In another call, the contract sizes the outputs anew.
    for (const llvm::StringRef word : is_saved_call() ? CallWords() : words) {
      const auto [name, value] = word.split('=');
      if (starts_with(value, "out:")) replace(name.str() + "=out");
    }
    for (const llvm::StringRef word : request_.words) {
      if (!word.contains('='))
        return usage_error("beside --call, give '", word.str(), "' as NAME=VALUE");
      replace(word);
    }
    return words;
  }

  InvokeOptions options_for(const Signature& signature, const CallArguments& given) const {
    const LaunchOptions& own = request_.launch;
    LaunchOptions launch = saved_ ? saved_->options_for(signature) : own;
    if (own.grid.x.is_set()) launch.grid = own.grid;
    if (own.block.x.is_set()) launch.block = own.block;
    if (own.cluster.x.is_set()) launch.cluster = own.cluster;
    if (own.shared_bytes.is_set()) launch.shared_bytes = own.shared_bytes;
    launch.cooperative = launch.cooperative || own.cooperative;
    return {given.with_grid(launch)};
  }

  /// A word for an argument that the saved call lacks makes no other call of it.
  bool is_saved_call() const {
    return saved_ && llvm::none_of(request_.words, [&](llvm::StringRef word) {
             return !value_of(saved_->words, word.split('=').first.str()).empty();
           });
  }

  void expect_saved_results(const CallPlan& plan) {
    if (!saved_) return;
    if (!is_saved_call())
      return report_.line(
          "the arguments are not the saved ones, so the saved results are left aside");
    if (saved_->after.empty() && saved_->variables_after.empty())
      return report_.line("the call has no saved results to compare with");
    for (const CallPlan::Buffer& buffer : plan.buffers()) {
      const auto after = saved_->after.find(buffer.name);
      if (after == saved_->after.end() ||
          std::ranges::count(expects_, buffer.name, &BufferOption::name) != 0)
        continue;
      const bool is_unchanged = after->second == saved_->before.at(buffer.name);
      if (buffer.writable) expects_.push_back({buffer.name, after->second, buffer.layout});
      if (!buffer.writable && !is_unchanged)
        report_.fail(buffer.name + ": the saved call changed it, but this kernel only reads it");
    }
    const auto is_unchanged = [&](const auto& after) {
      return after.second == saved_->before.at(after.first) &&
             !value_of(words_, after.first).starts_with("out:");
    };
    if (saved_->variables_after.empty() && llvm::all_of(saved_->after, is_unchanged))
      report_.fail(
          "the saved call changed nothing, so a kernel that does nothing would pass; if its "
          "buffers held the results already, say output() in the contract");
  }

  llvm::Error launch(const CallArguments& given, const CallPlan& plan) {
    const Stream stream{Device(request_.device)};
    report_.json["device"] = stream.device().name();
    const Build own(request_.artifact, given, stream);
    for (const std::string& name : own.unknown_variables)
      report_.line(cat("the kernel has no variable ", name, ", so that is left out"));
    const HostArguments arguments = given.with_data(plan);
    const InvokeOptions options = options_for(signature_, given);
    const Invocation invocation = invoke(own.kernel, stream, arguments, options);
    report_results(invocation, report_);
    for (const BufferOption& save : saves_)
      KBUILD_CHECK(update_output(save.value, to_npy(invocation[save.name]), detail::npy_magic));
    KBUILD_CHECK(compare_results(invocation, own.kernel, stream));
    repeat(own, invocation, [&] { return invoke(own.kernel, stream, arguments, options); });
    if (!request_.against.empty()) {
      const Build other(request_.against, given, stream);
      compare_builds(invocation, invoke(other.kernel, stream, arguments,
                                        options_for(other.kernel.signature(), given)));
    }
    if (!request_.is_timed) return llvm::Error::success();
    report_timing(own.kernel, stream.device(), time_kernel(own.kernel, stream, arguments, options),
                  plan.launch(), report_);
    if (!request_.against.empty())
      report_duel(time_both(given, arguments, invocation, stream), request_.against, report_);
    return llvm::Error::success();
  }

  llvm::Error compare_results(const Invocation& invocation, const Kernel& kernel,
                              StreamView stream) {
    const Tolerance tolerance = request_.tolerance.value_or(Tolerance());
    Json::Array comparisons;
    for (std::size_t i = 0; i < expects_.size(); ++i) {
      comparisons.push_back(report_comparison(expects_[i].name,
                                              as_numbers(invocation[expects_[i].name]),
                                              references_[i], tolerance, report_));
    }
    for (const auto& [name, file] :
         is_saved_call() ? saved_->variables_after : SavedCall::Files()) {
      const Tensor expected = KBUILD_TRY(read_tensor(file, Type::of<std::uint8_t>()));
      Tensor actual(expected.type(), expected.shape());
      try {
        kernel.read_variable(name, actual.bytes(), stream);
      } catch (const Error& error) {
        if (error.code() != ErrorCode::unknown_variable) throw;
        continue;  // it is no longer the kernel's to leave behind
      }
      comparisons.push_back(
          report_comparison("the bytes of " + name, actual, expected, {}, report_));
    }
    report_.json["comparisons"] = comparisons;
    return llvm::Error::success();
  }

  void repeat(const Build& own, const Invocation& first, llvm::function_ref<Invocation()> again) {
    if (request_.repeat == 1) return;
    report_.json["stable"] = false;
    for (int number = 2; number <= request_.repeat; ++number) {
      own.variables.restore();
      if (const auto difference = first_difference(again(), first))
        return report_.fail(
            cat("not bit-stable: run ", number, " differs from run 1 in ", *difference));
    }
    report_.json["stable"] = true;
    report_.line(cat("bit-stable over ", request_.repeat, " runs"));
  }

  void compare_builds(const Invocation& own, const Invocation& other) {
    std::optional<std::string> difference = first_difference(own, other);
    report_.json["same_as_other"] = !difference;
    if (!difference) return report_.line("the same bits as " + request_.against);
    if (request_.tolerance && own.results.size() == other.results.size()) {
      difference.reset();
      for (const auto& [ours, theirs] : llvm::zip(own.results, other.results)) {
        const Comparison comparison =
            compare(as_numbers(ours.tensor), as_numbers(theirs.tensor), *request_.tolerance);
        if (!comparison.matches() && !difference)
          difference = cat(ours.name, ": ", comparison.summary);
      }
    }
    difference ? report_.fail(cat("it differs from ", request_.against, " in ", *difference))
               : report_.line("within the tolerance of " + request_.against);
  }

  /// Both run on the same buffers, since their addresses matter too.
  Duel time_both(const CallArguments& given, const HostArguments& arguments,
                 const Invocation& results, StreamView stream) const {
    detail::GuardedRun run(signature_, stream, arguments, options_for(signature_, given));
    run.reset(std::byte{0});
    detail::SavedMemory inputs(stream);
    for (const CallPlan::Buffer& buffer : run.plan().buffers()) {
      const bool is_changed =
          buffer.writable && buffer.data != nullptr &&
          !std::ranges::equal(buffer.data->bytes(), results[buffer.name].bytes());
      if (is_changed || buffer.is_zeroed) inputs.save(run.memory_of(buffer));
    }
    const auto contender = [&](const std::string& artifact) {
      const Signature signature = load_signature(artifact);
      const LaunchOptions options =
          CallPlan(signature, arguments, options_for(signature, given).launch,
                   stream.device().limits().multiprocessors)
              .options();
      return [&, artifact, options] {
        const auto build = std::make_shared<const Build>(artifact, given, stream);
        return Contender{
            [&inputs, build] { inputs.restore(), build->variables.restore(); },
            [&, build, options] { build->kernel.launch(options, stream, run.arguments()); }};
      };
    };
    return duel(stream, contender(request_.artifact), contender(request_.against));
  }

  const RunRequest& request_;
  RunReport& report_;
  Signature signature_;
  std::optional<SavedCall> saved_;
  CallWords words_;
  std::vector<BufferOption> saves_, expects_;
  std::vector<Tensor> references_;  // for each of `expects_`
};

}  // namespace

llvm::Error run_call(const RunRequest& request, RunReport& report) {
  return Runner(request, report).run();
}

}  // namespace kbuild::tool
