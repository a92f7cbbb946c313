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
/// Of one action, where the server loses it or its files.
constexpr int most_attempts = 3;
/// Between streams of one execution, as a proxy may cut a quiet one again and again.
constexpr milliseconds reconnection_pause(50);
// While no action starts or ends, we wait this many times --remote-timeout. Most servers say
// nothing of an action while it runs, so only --timeout can shorten the second.
constexpr int patience_if_queued = 6;
constexpr int patience_if_executing = 360;

bool is_queued(const operations::Operation& operation) {
  api::ExecuteOperationMetadata metadata;
  metadata.ParseFromString(operation.metadata().value());
  return metadata.stage() == api::ExecutionStage::QUEUED;
}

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
  steps.reserve(jobs.size());
  for (const Job* job : jobs) steps.push_back(&job->work);
  const api::ActionResult result = run_action(steps);
  ++actions_;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    for (const std::string& name : jobs[i]->work.outputs) {
      const auto file = output_in(result, output_path(i, name));
      if (!file) break;
      jobs[i]->outputs.push_back(*file);
    }
  }
}

api::ActionResult Workers::run_action(const std::vector<const Work*>& steps) {
  for (int attempt = 1;; ++attempt) {
    // No server tells its longest time limit. With none, it takes its own, which is shorter.
    std::uint64_t seconds = connection_.server.step_seconds * steps.size();
    if (seconds >= too_many_seconds_) seconds = 0;
    try {
      return upload_and_execute(steps, seconds, attempt > 1);
    } catch (const Fault& fault) {
      if (attempt == most_attempts) throw;
      if (fault.code == grpc::FAILED_PRECONDITION) {
        blobs_.forget_uploads();
      } else if (fault.code == grpc::INVALID_ARGUMENT && seconds != 0) {
        too_many_seconds_ = std::min(too_many_seconds_.load(), seconds);
      } else if (fault.code != grpc::NOT_FOUND) {
        throw;
      }
    }
  }
}

api::ActionResult Workers::upload_and_execute(const std::vector<const Work*>& steps,
                                              std::uint64_t seconds, bool only_missing) {
  for (const Work* step : steps) {
    for (const Work::ToolkitFile& file : step->toolkit) blobs_.upload_once(file);
  }
  Action action = Action::of(steps, &connection_.server, seconds);
  action.inputs.merge(action.description);
  if (only_missing) blobs_.keep_missing(action.inputs);
  blobs_.upload(std::exchange(action.inputs, {}));

  api::ExecuteResponse response;
  connection_.retrying([&] {
    const operations::Operation operation = execute(action.digest);
    response.ParseFromString(operation.response().value());
    connection_.check(operation.error(), "run a step");
    connection_.check(response.status(), "run a step");
  });
  return response.result();
}

operations::Operation Workers::execute(const api::Digest& action) {
  Execution execution;
  std::unique_lock lock(mutex_);
  if (open_.empty()) last_progress_ = Clock::now();
  open_.insert(&execution);
  lock.unlock();
  try {
    operations::Operation operation = follow(action, execution);
    lock.lock();
    open_.erase(&execution);
    last_progress_ = Clock::now();
    return operation;
  } catch (const Fault& fault) {
    if (!execution.name.empty() && fault.code != grpc::NOT_FOUND) cancel_on_server(execution.name);
    lock.lock();
    open_.erase(&execution);
    throw why_stopped_.value_or(fault);
  }
}

operations::Operation Workers::follow(const api::Digest& action, Execution& execution) {
  auto request = connection_.request<api::ExecuteRequest>();
  request.set_skip_cache_lookup(true);
  *request.mutable_action_digest() = action;
  const auto stub = api::Execution::NewStub(connection_.channel);
  operations::Operation operation;
  const auto read_one_stream = [&] {
    api::WaitExecutionRequest known;
    known.set_name(execution.name);
    Call call(connection_.server, executions_, {});
    const auto reader = known.name().empty() ? stub->Execute(call.context(), request)
                                             : stub->WaitExecution(call.context(), known);
    bool has_answered = false;
    for (operations::Operation latest; reader->Read(&latest); operation = latest) {
      note(execution, latest);
      has_answered = !latest.name().empty();
    }
    const grpc::Status status = reader->Finish();
    if (operation.done() || (has_answered && !is_stopped())) return;
    // These calls have no deadline, so that code is about the action.
    if (status.error_code() != grpc::DEADLINE_EXCEEDED) connection_.check(status, "run a step");
    throw Fault(Fault::Kind::failed, "did not finish a step");
  };
  for (connection_.retrying(read_one_stream); !operation.done();
       connection_.retrying(read_one_stream))
    std::this_thread::sleep_for(reconnection_pause);
  return operation;
}

void Workers::cancel_on_server(const std::string& operation) {
  operations::CancelOperationRequest request;
  request.set_name(operation);
  google::protobuf::Empty nothing;
  CallGroup own;  // the others may be cancelled by now
  // Not every server can, and there is nothing more to try.
  operations::Operations::NewStub(connection_.channel)
      ->CancelOperation(Call(connection_.server, own, std::chrono::seconds(1)).context(), request,
                        &nothing);
}

void Workers::note(Execution& execution, const operations::Operation& operation) {
  const std::lock_guard lock(mutex_);
  if (execution.is_queued && !is_queued(operation)) last_progress_ = Clock::now();
  execution = {operation.name(), is_queued(operation)};
}

// A step may rightly take long, and so may a queue, so no single execution has a deadline.
void Workers::watch() {
  std::unique_lock lock(mutex_);
  while (!ending_.wait_for(lock, connection_.time_for(), [&] { return is_ending_; })) {
    const Clock::duration silence = Clock::now() - last_progress_;
    if (open_.empty() || silence < connection_.time_for()) continue;
    std::vector<Execution> executions;
    executions.reserve(open_.size());
    for (const Execution* execution : open_) executions.push_back(*execution);
    lock.unlock();
    try {
      check_patience(silence, executions);
      lock.lock();
    } catch (const Fault& fault) {
      lock.lock();
      why_stopped_ = fault;
      return stop();
    }
  }
}

void Workers::check_patience(Clock::duration silence, const std::vector<Execution>& executions) {
  connection_.ask_capabilities();  // to see that it is still there
  const auto for_queue = patience_if_queued * connection_.time_for();
  if (silence < for_queue) return;
  if (std::ranges::all_of(executions, [&](const auto& one) { return is_still_queued(one); })) {
    throw Fault(Fault::Kind::failed,
                cat("started no step in ", for_queue.count(),
                    " s; check that it has workers that match --remote-platform"));
  }
  const std::chrono::seconds step(connection_.server.step_seconds);
  const auto for_step =
      step.count() != 0 ? step + for_queue : patience_if_executing * connection_.time_for();
  if (silence < for_step) return;
  throw Fault(Fault::Kind::failed, cat("finished no step in ", for_step.count(),
                                       " s; if steps take that long, give a longer --timeout"));
}

/// A server need not report on a stream that an action has started, but a new stream begins with
/// its present stage.
bool Workers::is_still_queued(const Execution& execution) {
  if (!execution.is_queued || execution.name.empty()) return execution.is_queued;
  api::WaitExecutionRequest request;
  request.set_name(execution.name);
  Call call(connection_);
  const auto stub = api::Execution::NewStub(connection_.channel);
  const auto reader = stub->WaitExecution(call.context(), request);
  operations::Operation operation;
  const bool has_answered = reader->Read(&operation);
  call.context()->TryCancel();
  reader->Finish();
  return !has_answered || is_queued(operation);
}

}  // namespace kbuild::tool::remote
