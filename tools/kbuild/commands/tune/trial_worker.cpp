#include "call/guarded_run.hpp"
#include "call/kernels.hpp"
#include "call/saved_memory.hpp"
#include "commands/run/arguments.hpp"
#include "commands/tune/calls.hpp"
#include "commands/tune/race.hpp"
#include "commands/tune/verdict.hpp"
#include "package/tuning/baking.hpp"

namespace kbuild::tool {
namespace {

using EventKind = TrialEvent::Kind;

using Names = std::vector<std::string>;

/// How often the reference runs again before a variant is blamed for differing from it.
constexpr int repeats_in_doubt = 5;

/// A kernel on the device, and what its module's variables began with.
struct Player {
  Player(Loader& loader, const std::string& artifact, StreamView stream)
      : kernel(loader.load_bytes(std::as_bytes(std::span(artifact)))), variables(stream) {}

  void begin_with(const CallArguments& given, StreamView stream) {
    given.write_variables(kernel, stream);
    variables.save_variables(kernel);
  }

  Kernel kernel;
  detail::SavedMemory variables;
};

/// The call is wrong for the kernel, which has not run.
bool is_refusal(const Error& error) {
  return error.code() < ErrorCode::no_driver || error.code() == ErrorCode::unsupported;
}

/// On one line, and without the advice that is meant for a program.
std::string reason_in(const Error& error) {
  const std::string_view text =
      error.faults().empty() ? error.what() : error.faults()[0].message.c_str();
  return std::string(text.substr(0, text.find('\n')));
}

class Referee {
 public:
  Referee(const ToolChannel& channel, StreamView stream, const Trial& trial)
      : channel_(channel), stream_(stream), trial_(trial) {}

  /// An error that the running kernel may have caused is its fault, and any other is thrown on.
  void run() try {
    if (llvm::Error doubt = judge()) tell(EventKind::is_doubtful, 0, toString(std::move(doubt)));
    tell(EventKind::finished, 0);
  } catch (const Error& error) {
    if (!running_ || error.code() == ErrorCode::out_of_memory) throw;
    tell(EventKind::has_faulted, *running_, reason_in(error));
  }

 private:
  llvm::Error judge() {
    Loader loader;
    std::vector<Kernel> kernels;
    kernels.reserve(trial_.entrants.size());
    for (const Trial::Entrant& entrant : trial_.entrants)
      kernels.push_back(players_.emplace_back(loader, entrant.artifact, stream_).kernel);
    const Signature signature = kernels[0].signature();
    const CallArguments given = KBUILD_TRY(CallArguments::parse(
        signature, with_buffers(signature, trial_.words), 0, CallArguments::Shapes::ignored));
    arguments_ = given.with_data(detail::CallPlan(signature, given.described(), given.with_grid(),
                                                  stream_.device().limits().multiprocessors));
    buffers_.emplace(signature, stream_, arguments_, InvokeOptions{given.with_grid()});
    for (Player& player : players_) player.begin_with(given, stream_);
    if (!trial_.rules.reference.empty()) KBUILD_CHECK(run_given_reference(given));
    std::vector<std::uint32_t> right;
    for (std::uint32_t i = 0; i < players_.size(); ++i) {
      const Trial::Entrant& entrant = trial_.entrants[i];
      const bool passes = (expected_ && !entrant.needs_check) || KBUILD_TRY(check(i));
      if (passes && entrant.needs_time) right.push_back(i);
    }
    if (right.empty()) return llvm::Error::success();
    time(right);
    if (const auto chosen =
            detail::try_choose(detail::family_of(kernels), {{},
                                                            &buffers_->plan().options(),
                                                            &detail::context_of(stream_),
                                                            buffers_->arguments()})) {
      tell(EventKind::is_chosen, static_cast<std::uint32_t>(*chosen));
    }
    return llvm::Error::success();
  }

  void tell(EventKind kind, std::uint32_t entrant, std::string text = "", TuningCell time = {}) {
    running_ = kind == EventKind::running ? std::optional(entrant) : std::nullopt;
    channel_.send(TrialEvent{kind, entrant, std::move(text), time});
  }

  /// From fresh inputs, of which `zeroed` hold zeros.
  Invocation play(std::uint32_t entrant, const Names& zeroed = {}) {
    const Player& player =
        entrant == TrialEvent::given_reference ? *given_reference_ : players_[entrant];
    tell(EventKind::running, entrant);
    player.variables.restore();
    buffers_->reset(poison);
    for (const detail::CallPlan::Buffer& buffer : buffers_->plan().buffers()) {
      if (llvm::is_contained(zeroed, buffer.name))
        detail::fill_bytes(buffers_->memory_of(buffer), std::byte{});
    }
    Invocation results = buffers_->run(player.kernel);
    tell(EventKind::has_run, entrant);
    return results;
  }

  /// A probe may have sizes that the reference was not written for. A variant then stands in.
  llvm::Error run_given_reference(const CallArguments& given) try {
    Loader loader;
    given_reference_.emplace(loader, trial_.rules.reference, stream_).begin_with(given, stream_);
    const Invocation results = play(TrialEvent::given_reference);
    if (results.findings.empty()) return take_as_reference(TrialEvent::given_reference, results);
    if (trial_.is_probe) return llvm::Error::success();
    return failure("in the reference, ", results.findings[0].message);
  } catch (const Error& error) {
    if (!trial_.is_probe || !is_refusal(error)) throw;
    tell(EventKind::has_run, TrialEvent::given_reference);
    return llvm::Error::success();
  }

  llvm::Error take_as_reference(std::uint32_t entrant, const Invocation& results) {
    tell(EventKind::is_reference, reference_ = entrant);
    expected_.emplace(results, buffers_->plan(), trial_.rules);
    if (trial_.is_probe) return llvm::Error::success();
    // Integers that were left out are taken for outputs, so what they began with must not matter.
    const Names integers = outputs_left_out(true);
    Names unwritten = integers;
    std::erase_if(unwritten, [&](const std::string& name) {
      return expected_->has_changed(name) || results[name].size() == 0;
    });
    if (!unwritten.empty()) return ask_for_integers(unwritten);
    if (!integers.empty() && reads_any_of(integers)) return ask_for_integers(integers);
    KBUILD_CHECK(expected_->require_telling());
    return require_steady_reference(1);
  }

  /// The buffers that the kernel may write and the call does not give: those of integers, or the
  /// others.
  Names outputs_left_out(bool of_integers) const {
    const Signature signature = players_[0].kernel.signature();
    const detail::SignatureState& state = detail::state_of(signature);
    Names names;
    for (const std::size_t input : buffers_left_out(signature, trial_.words)) {
      const detail::Slot& slot = state.slots[input];
      if (slot.writable && detail::is_made_of_integers(*slot.type) == of_integers)
        names.push_back(state.field_of(input).path());
    }
    return names;
  }

  bool reads_any_of(const Names& names) {
    return !expected_->repeats_changes(play(reference_, names));
  }

  llvm::Error require_steady_reference(int runs) {
    for (int run = 0; run < runs; ++run) {
      const std::optional<std::string> difference = expected_->difference_of(play(reference_));
      if (!difference) continue;
      return failure(
          reference_name(),
          " differs from itself between runs, so no variant can be checked against it\n  ",
          *difference,
          "\n  if that buffer's order is free, name it with --scratch; if it only rounds "
          "otherwise, widen --rtol");
    }
    return llvm::Error::success();
  }

  std::string reference_name() const {
    if (reference_ == TrialEvent::given_reference) return "the reference";
    return cat("the default, ", row_name(players_[reference_].kernel.name()), ',');
  }

  Expected<bool> check(std::uint32_t entrant) {
    Invocation results;
    try {
      results = play(entrant);
    } catch (const Error& error) {
      if (!is_refusal(error)) throw;
      tell(EventKind::does_not_fit, entrant, reason_in(error));
      return false;
    }
    if (!results.findings.empty()) {
      tell(EventKind::is_harmful, entrant, results.findings[0].message);
      return false;
    }
    if (!expected_) {
      KBUILD_CHECK(take_as_reference(entrant, results));
      return true;
    }
    const std::optional<std::string> difference = expected_->difference_of(results);
    if (difference) KBUILD_CHECK(doubt_reference(entrant, results));
    tell(difference ? EventKind::is_wrong : EventKind::is_right, entrant, difference.value_or(""));
    return !difference;
  }

  /// Where an entrant differs, the fault may be the reference's.
  llvm::Error doubt_reference(std::uint32_t entrant, const Invocation& results) {
    if (!std::exchange(has_repeated_, true))
      KBUILD_CHECK(require_steady_reference(repeats_in_doubt));
    if (!trial_.is_probe || reference_ == TrialEvent::given_reference)
      return llvm::Error::success();
    const std::optional<std::string> buffer = expected_->left_unwritten(results);
    if (!buffer) return llvm::Error::success();
    return failure(reference_name(), " skips elements of ", *buffer, " that ",
                   row_name(players_[entrant].kernel.name()),
                   " writes\n  name the right one with --reference");
  }

  /// What a run changes and the next would read. To restore more would only blur the times.
  detail::SavedMemory saved_inputs() {
    Names only_written = outputs_left_out(false);
    if (!only_written.empty() && reads_any_of(only_written)) only_written.clear();
    llvm::append_range(only_written, outputs_left_out(true));
    buffers_->reset(poison);
    detail::SavedMemory saved(stream_);
    for (const detail::CallPlan::Buffer& buffer : buffers_->plan().buffers()) {
      // Other variants may use scratch that the reference has no need of.
      const auto names_it = [&](const std::string& name) {
        return detail::is_name_of(name, buffer.name, buffer.argument);
      };
      if (!buffer.writable) continue;
      if (llvm::any_of(trial_.rules.scratch, names_it) ||
          (expected_->has_changed(buffer.name) && !llvm::is_contained(only_written, buffer.name)))
        saved.save(buffers_->memory_of(buffer));
    }
    return saved;
  }

  void time(const std::vector<std::uint32_t>& entrants) {
    const detail::SavedMemory inputs = saved_inputs();
    std::vector<Racer> racers;
    racers.reserve(entrants.size());
    for (const std::uint32_t i : entrants) {
      const Player& player = players_[i];
      racers.push_back({[this, &player] { buffers_->launch(player.kernel); },
                        [this, i] { tell(EventKind::running, i); }});
      if (inputs.is_empty() && player.variables.is_empty()) continue;
      racers.back().restore = [&inputs, &player] {
        inputs.restore();
        player.variables.restore();
      };
    }
    const std::vector<TuningCell> times = race(stream_, racers, trial_.rules.is_cold);
    for (std::size_t i = 0; i < times.size(); ++i)
      tell(EventKind::timed, entrants[i], "", times[i]);
  }

  const ToolChannel& channel_;
  StreamView stream_;
  const Trial& trial_;
  std::vector<Player> players_;  // by entrant
  std::optional<Player> given_reference_;
  HostArguments arguments_;
  std::optional<detail::GuardedRun> buffers_;
  std::optional<ExpectedResults> expected_;
  std::uint32_t reference_ = 0;  // whose results those are
  bool has_repeated_ = false;
  std::optional<std::uint32_t> running_;
};

}  // namespace

int run_trial_worker(int device) {
  const ToolChannel channel;
  const auto fail = [&](std::string reason) {
    channel.send(TrialEvent{EventKind::failed, 0, std::move(reason)});
    return 1;
  };
  try {
    const Stream stream{Device(device)};
    channel.send(TrialEvent{EventKind::ready,
                            static_cast<std::uint32_t>(stream.device().capability()),
                            stream.device().name()});
    while (const auto trial = channel.receive<Trial>()) Referee(channel, stream, *trial).run();
    return 0;
  } catch (const Error& error) {
    return fail(error.what());
  } catch (const std::bad_alloc&) {
    return fail("the buffers do not fit in this machine's memory; use smaller sizes");
  }
}

}  // namespace kbuild::tool
