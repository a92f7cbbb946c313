#include "workers.hpp"

#include "action.hpp"
#include "operations.grpc.pb.h"

namespace kbuild::tool::remote {
namespace {

namespace operations = google::longrunning;
using std::chrono::milliseconds;

/// What a worker takes to set up and clear away an action's files.
constexpr milliseconds staging_time(60);
constexpr int calls_per_action = 3;
/// A batch of short steps holds at most this many round trips of work.
constexpr int round_trips_per_batch = 4;
/// A proxy may cut a quiet stream while the action goes on.
constexpr int most_reconnections = 3;
// While no action starts or ends, we wait this many times --remote-timeout.
constexpr int patience_if_queued = 6;
constexpr int patience_if_executing = 30;

}  // namespace

Workers::~Workers() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  ending_.notify_one();
  watcher_.join();
}

Workers::Outputs Workers::run(const Work& work) {
  const auto round_trip =
      staging_time + std::chrono::ceil<milliseconds>(calls_per_action * connection_.latency());
  Job job{work};
  if (milliseconds(work.expected_milliseconds) >= round_trip) {
    run_together({&job});
  } else {
    short_jobs_.submit(job, work.expected_milliseconds, round_trips_per_batch * round_trip.count(),
                       round_trip / 4, [this](const auto& jobs) { run_together(jobs); });
  }
  return std::move(job.outputs);
}

void Workers::run_together(const std::vector<Job*>& jobs) {
  std::vector<const Work*> steps;
  for (const Job* job : jobs) {
    steps.push_back(&job->work);
    for (const Work::ToolkitFile& file : job->work.toolkit) blobs_.upload_once(file);
  }
  Action action = Action::of(steps, &connection_.server);
  action.inputs.merge(action.description);
  blobs_.upload(std::exchange(action.inputs, {}));

  const operations::Operation operation = execute(action.digest);
  api::ExecuteResponse response;
  response.ParseFromString(operation.response().value());
  connection_.check(operation.error(), "run a step");
  connection_.check(response.status(), "run a step");
  ++actions_;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    for (const std::string& name : jobs[i]->work.outputs) {
      const auto file = output_in(response.result(), output_path(i, name));
      if (!file) break;
      jobs[i]->outputs.push_back(*file);
    }
  }
}

operations::Operation Workers::execute(const api::Digest& action) {
  api::ExecuteRequest request;
  request.set_instance_name(connection_.server.instance);
  request.set_skip_cache_lookup(true);
  *request.mutable_action_digest() = action;
  const auto stub = api::Execution::NewStub(connection_.channel);
  operations::Operation operation;
  operations::OperationName known;
  grpc::Status status;
  note(&request, Stage::queued);
  for (int attempt = 0; attempt <= most_reconnections && !is_stopped(); ++attempt) {
    Call call(connection_.server, executions_, {});
    const auto reader = attempt == 0 ? stub->Execute(call.context(), request)
                                     : stub->WaitExecution(call.context(), known);
    for (operations::Operation latest; reader->Read(&latest); operation = latest) {
      known.set_name(latest.name());
      api::ExecuteProgress progress;
      progress.ParseFromString(latest.metadata().value());
      if (progress.stage() == api::ExecuteProgress::EXECUTING) note(&request, Stage::executing);
    }
    status = reader->Finish();
    if (operation.done() || known.name().empty()) break;
  }
  note(&request, Stage::ended);
  if (operation.done()) return operation;
  if (!known.name().empty()) cancel_on_server(known.name());
  if (const std::lock_guard lock(mutex_); why_stopped_) throw Fault(*why_stopped_);
  connection_.check(status, "run a step");
  throw Fault(Fault::Kind::refused, "did not finish a step");
}

void Workers::cancel_on_server(const std::string& operation) {
  operations::OperationName request;
  request.set_name(operation);
  operations::Nothing nothing;
  CallGroup own;  // the others may be cancelled by now
  // Not every server can, and there is nothing more to try.
  operations::Operations::NewStub(connection_.channel)
      ->CancelOperation(Call(connection_.server, own, std::chrono::seconds(1)).context(), request,
                        &nothing);
}

void Workers::note(const void* execution, Stage stage) {
  const std::lock_guard lock(mutex_);
  const bool is_progress =
      stage == Stage::queued ? stages_.empty() : stages_.at(execution) != stage;
  if (is_progress) last_progress_ = Clock::now();
  stages_[execution] = stage;
  if (stage == Stage::ended) stages_.erase(execution);
}

// A step may rightly take long, and so may a queue, so no single execution has a deadline.
void Workers::watch() {
  std::unique_lock lock(mutex_);
  while (!ending_.wait_for(lock, connection_.time_for(), [&] { return is_ending_; })) {
    const Clock::duration silence = Clock::now() - last_progress_;
    if (stages_.empty() || silence < connection_.time_for()) continue;
    const bool is_any_executing = std::ranges::any_of(
        stages_, [](const auto& one) { return one.second == Stage::executing; });
    lock.unlock();
    try {
      check_patience(silence, is_any_executing);
      lock.lock();
    } catch (const Fault& fault) {
      lock.lock();
      why_stopped_ = fault;
      return stop();
    }
  }
}

void Workers::check_patience(Clock::duration silence, bool is_any_executing) {
  connection_.ask_capabilities();  // to see that it is still there
  const auto patience =
      (is_any_executing ? patience_if_executing : patience_if_queued) * connection_.time_for();
  if (silence < patience) return;
  throw Fault(Fault::Kind::refused,
              is_any_executing ? cat("finished no step in ", patience.count(),
                                     " s; if steps take that long, raise --remote-timeout")
                               : cat("started no step in ", patience.count(),
                                     " s; check that it has workers that match --remote-platform"));
}

}  // namespace kbuild::tool::remote
