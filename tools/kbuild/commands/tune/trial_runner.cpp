#include "commands/tune/trial_runner.hpp"

#include "support/messages.hpp"

namespace kbuild::tool {
namespace {

void note_event(const TrialEvent& event, std::size_t entrant, TrialRunner::Results& results) {
  using Kind = TrialEvent::Kind;
  TrialRunner::Verdict& verdict = results.verdicts[entrant];
  if (event.kind == Kind::is_reference) results.reference = entrant;
  if (event.kind == Kind::is_doubtful) results.doubt = event.text;
  if (event.kind == Kind::is_chosen) results.chosen = entrant;
  if (event.kind == Kind::is_reference || event.kind == Kind::is_right) verdict.is_right = true;
  if (event.kind == Kind::timed) verdict.cell = event.time;
  if (event.kind == Kind::does_not_fit) verdict = {{TuningCell::State::does_not_fit}, event.text};
  if (event.kind == Kind::is_wrong || event.kind == Kind::is_harmful ||
      event.kind == Kind::has_faulted) {
    verdict = {{}, event.text, true, event.kind == Kind::is_wrong};
  }
}

}  // namespace

Expected<TrialRunner::Gpu> TrialRunner::gpu() {
  if (worker_) return gpu_;
  const Command command{
      .arguments = {own_executable, std::string(trial_worker_command), cat(device_)},
      .environment = {"KBUILD_RECORD", "KBUILD_SYNC"},
      .speaks_protocol = true};
  worker_.emplace(KBUILD_TRY(supervisor_.start(command, "the tuning's worker")));
  const auto greeting = KBUILD_TRY(receive_message<TrialEvent>(*worker_, std::nullopt));
  if (!greeting) return failure("the tuning's worker ended with ", KBUILD_TRY(worker_->wait()));
  if (greeting->kind != TrialEvent::Kind::ready) return failure(greeting->text);
  return gpu_ = {greeting->text, static_cast<int>(greeting->entrant)};
}

Expected<TrialRunner::Results> TrialRunner::run(const Trial& trial) {
  Results results{std::vector<Verdict>(trial.entrants.size())};
  while (!KBUILD_TRY(attempt(trial, results))) worker_.reset();
  return results;
}

Expected<bool> TrialRunner::attempt(const Trial& trial, Results& results) {
  using Kind = TrialEvent::Kind;
  Trial rest{trial.rules, trial.words, {}, trial.is_probe};
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < trial.entrants.size(); ++i) {
    const Verdict& verdict = results.verdicts[i];
    if (!verdict.reason.empty()) continue;
    places.push_back(i);
    rest.entrants.push_back(trial.entrants[i]);
    if (verdict.is_right) rest.entrants.back().needs_check = false;
  }
  if (places.empty()) return true;
  KBUILD_TRY(gpu());
  worker_->send(framed(rest));

  for (TrialEvent event; event.kind != Kind::finished;) {
    const bool is_running = event.kind == Kind::running;
    auto next = receive_message<TrialEvent>(
        *worker_,
        is_running ? Child::Deadline(std::chrono::steady_clock::now() + patience_) : std::nullopt);
    if (!next) {
      consumeError(next.takeError());
      event = {Kind::has_faulted, event.entrant,
               cat("it did not finish within ", patience_.count(), " s (see --timeout)")};
    } else if (*next) {
      event = std::move(**next);
    } else if (is_running) {
      event = {Kind::has_faulted, event.entrant, "it ended its process"};
    } else {
      return failure("the tuning's worker ended with ", KBUILD_TRY(worker_->wait()));
    }
    if (event.kind == Kind::failed) return failure(event.text);
    if (event.entrant != TrialEvent::given_reference) {
      note_event(event, places[event.entrant], results);
      if (event.kind == Kind::has_faulted) return false;
    } else if (event.kind == Kind::has_faulted) {
      return failure("the reference cannot run: ", event.text);
    }
  }
  return true;
}

}  // namespace kbuild::tool
