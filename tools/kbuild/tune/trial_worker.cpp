#include "run/arguments.hpp"
#include "support/messages.hpp"
#include "tune/race.hpp"
#include "tune/verdict.hpp"

namespace kbuild::tool {
namespace {

using EventKind = TrialEvent::Kind;

constexpr std::byte poison{0xff};

Kernel load_entrant(Loader& loader, const std::string& artifact, Device device) {
  Kernel kernel = loader.load_bytes(std::as_bytes(std::span(artifact)));
  kernel.prepare(device);
  return kernel;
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
  llvm::Error run() try {
    Loader loader;
    for (const Trial::Entrant& entrant : trial_.entrants)
      kernels_.push_back(load_entrant(loader, entrant.artifact, stream_.device()));
    const Signature& signature = kernels_[0].signature();
    const CallArguments given = KBUILD_TRY(CallArguments::parse(signature, trial_.words, 0));
    const HostArguments arguments = given.with_data(detail::CallPlan(
        signature, given.described(), {}, stream_.device().limits().multiprocessors));
    detail::GuardedRun buffers(signature, stream_, arguments, {});
    if (!trial_.rules.reference.empty()) KBUILD_CHECK(run_reference(buffers));
    std::vector<std::uint32_t> right;
    for (std::uint32_t i = 0; i < kernels_.size(); ++i) {
      const Trial::Entrant& entrant = trial_.entrants[i];
      const bool passes = (expected_ && !entrant.needs_check) || KBUILD_TRY(check(i, buffers));
      if (passes && entrant.needs_time) right.push_back(i);
    }
    time(right, buffers);
    const detail::FamilyState family(kernels_);
    if (const auto chosen = family.try_choose(
            {{}, nullptr, detail::Access::context(stream_.device()), buffers.arguments()})) {
      tell(EventKind::is_chosen, *chosen);
    }
    tell(EventKind::finished, 0);
    return llvm::Error::success();
  } catch (const Error& error) {
    if (!running_ || error.code() == ErrorCode::out_of_memory) throw;
    tell(EventKind::has_faulted, *running_, reason_in(error));
    return llvm::Error::success();
  }

 private:
  void tell(EventKind kind, std::uint32_t entrant, std::string text = "", TuningCell time = {}) {
    running_ = kind == EventKind::running ? std::optional(entrant) : std::nullopt;
    channel_.send(TrialEvent{kind, entrant, std::move(text), time});
  }

  llvm::Error run_reference(detail::GuardedRun& buffers) {
    Loader loader;
    const Kernel kernel = load_entrant(loader, trial_.rules.reference, stream_.device());
    tell(EventKind::running, TrialEvent::given_reference);
    const Invocation results = buffers.invoke(kernel, poison);
    tell(EventKind::is_reference, TrialEvent::given_reference);
    if (!results.findings.empty())
      return failure("in the reference, ", results.findings[0].message);
    expected_ = KBUILD_TRY(ExpectedResults::of(results, trial_.rules));
    return llvm::Error::success();
  }

  Expected<bool> check(std::uint32_t entrant, detail::GuardedRun& buffers) {
    tell(EventKind::running, entrant);
    Invocation results;
    try {
      results = buffers.invoke(kernels_[entrant], poison);
    } catch (const Error& error) {
      if (error.code() >= ErrorCode::no_driver && error.code() != ErrorCode::unsupported) throw;
      tell(EventKind::does_not_fit, entrant, reason_in(error));
      return false;
    }
    if (!results.findings.empty()) {
      tell(EventKind::is_harmful, entrant, results.findings[0].message);
      return false;
    }
    if (!expected_) {
      tell(EventKind::is_reference, entrant);
      expected_ = KBUILD_TRY(ExpectedResults::of(results, trial_.rules));
      return true;
    }
    const std::optional<std::string> difference = expected_->difference_of(results);
    tell(difference ? EventKind::is_wrong : EventKind::is_right, entrant, difference.value_or(""));
    return !difference;
  }

  void time(const std::vector<std::uint32_t>& entrants, detail::GuardedRun& buffers) {
    buffers.reset(poison);
    std::vector<Racer> racers;
    racers.reserve(entrants.size());
    for (const std::uint32_t i : entrants) {
      racers.push_back({[this, i, &buffers] { buffers.launch(kernels_[i]); },
                        [this, i] { tell(EventKind::running, i); }});
    }
    const std::vector<TuningCell> times = race(stream_, racers, trial_.rules.is_cold);
    for (std::size_t i = 0; i < times.size(); ++i)
      tell(EventKind::timed, entrants[i], "", times[i]);
  }

  const ToolChannel& channel_;
  StreamView stream_;
  const Trial& trial_;
  std::vector<Kernel> kernels_;  // by entrant
  std::optional<ExpectedResults> expected_;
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
    while (const auto trial = channel.receive<Trial>()) {
      if (llvm::Error error = Referee(channel, stream, *trial).run())
        return fail(toString(std::move(error)));
    }
    return 0;
  } catch (const Error& error) {
    return fail(error.what());
  } catch (const std::bad_alloc&) {
    return fail("the buffers do not fit in this machine's memory; use smaller sizes");
  }
}

}  // namespace kbuild::tool
