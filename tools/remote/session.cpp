#include "session.hpp"

namespace kbuild::tool::remote {
namespace {

/// One lost worker among many, or one failed call, should not bring a long build home.
constexpr int most_faults_in_a_row = 3;
/// Look-ups run many at once, and so fail together.
constexpr int most_failed_look_ups_in_a_row = 100;
constexpr std::string_view only_reads =
    "this build only reads from it; if that is meant, give --remote-read-only";
constexpr std::string_view step_runs_here = "such steps are run here instead";

}  // namespace

Session::Session(Server server)
    : connection_(std::move(server)),
      cache_(api::ActionCache::NewStub(connection_.channel)),
      may_write_(connection_.server.may_write) {}

Reply Session::answer(const Request& request) {
  Reply reply{request.id};
  try {
    if (request.kind != Request::Kind::identify) std::call_once(connected_, [this] { connect(); });
    switch (connection_.calls.is_cancelled() ? Request::Kind::finish : request.kind) {
      case Request::Kind::identify: reply.digest = digest_of_file(request.text); break;
      case Request::Kind::obtain: obtain(request, reply); break;
      case Request::Kind::keep: keep(request); break;
      case Request::Kind::get: reply.outputs = look_up(Action::key_of(request.text)); break;
      case Request::Kind::put: store(Action::key_of(request.text), request.outputs, {}); break;
      case Request::Kind::describe: reply.description = describe(); break;
      case Request::Kind::finish: break;
    }
  } catch (const Fault& fault) {
    give_up(fault);
  }
  const std::lock_guard lock(mutex_);
  reply.totals = totals_;
  reply.totals.actions = workers_ ? workers_->actions() : 0;
  reply.totals.bytes_sent = connection_.bytes_sent;
  reply.totals.bytes_received = connection_.bytes_received;
  reply.warning = warning_;
  reply.has_given_up = connection_.calls.is_cancelled();
  return reply;
}

void Session::stop() {
  const std::lock_guard lock(mutex_);
  connection_.calls.cancel();
  if (workers_) workers_->stop();
}

void Session::connect() try {
  const api::ServerCapabilities can = connection_.ask_capabilities();
  const api::CacheCapabilities& cache = can.cache_capabilities();
  const auto& functions = cache.digest_functions();
  if (!functions.empty() && std::ranges::count(functions, api::DigestFunction::SHA256) == 0)
    throw Fault(Fault::Kind::failed, "does not use SHA-256; set its digest function to that");
  blobs_.emplace(connection_, cache);
  // Some servers then accept a result, and drop it.
  const bool takes_no_updates = cache.has_action_cache_update_capabilities() &&
                                !cache.action_cache_update_capabilities().update_enabled();
  if (takes_no_updates && may_write_.exchange(false))
    note({Fault::Kind::denied, "takes no results from you"}, only_reads);
  has_workers_ = can.execution_capabilities().exec_enabled();
  if (!connection_.server.may_execute) return;
  if (!has_workers_)
    return note({Fault::Kind::failed, "has no workers; leave out --remote-exec"}, step_runs_here);
  connection_.ask_capabilities();  // the first call's time was mostly the connection's
  const std::lock_guard lock(mutex_);
  workers_.emplace(connection_, *blobs_);
} catch (const Fault& fault) {
  give_up(fault);
}

void Session::obtain(const Request& request, Reply& reply) {
  OpenStep step{Action::key_of(request.work)};
  reply.outputs = look_up(step.key);
  if (reply.outputs.empty() && workers_ && !workers_->is_stopped()) {
    reply.outputs = run(request.work, step);
    reply.was_run = !reply.outputs.empty();
  }
  const std::lock_guard lock(mutex_);
  if (!reply.outputs.empty()) ++(reply.was_run ? totals_.run : totals_.found);
  open_steps_.emplace(request.id, std::move(step));
}

std::vector<std::string> Session::look_up(const Action& key) try {
  auto request = connection_.request<api::GetActionResultRequest>();
  *request.mutable_action_digest() = key.digest;
  request.mutable_inline_output_files()->Add(key.outputs.begin(), key.outputs.end());
  api::ActionResult result;
  grpc::Status status;
  connection_.retrying([&] {
    status = cache_->GetActionResult(Call(connection_).context(), request, &result);
    if (status.error_code() != grpc::NOT_FOUND) connection_.check(status, "look up a step");
  });
  failed_look_ups_in_a_row_ = 0;
  if (!status.ok()) return {};
  Workers::Outputs files;
  for (const std::string& path : key.outputs) {
    const auto file = output_in(result, path);
    if (!file || result.exit_code() != 0)
      throw Fault(Fault::Kind::bad_data, "sent a damaged result; check its disks");
    files.push_back(*file);
  }
  return blobs_->download(files);
} catch (const Fault& fault) {
  if (fault.kind == Fault::Kind::unreachable || fault.kind == Fault::Kind::denied) throw;
  if (fault.kind == Fault::Kind::failed &&
      ++failed_look_ups_in_a_row_ >= most_failed_look_ups_in_a_row)
    throw;
  note(fault, "what it cannot give is built again");
  return {};
}

std::vector<std::string> Session::run(const Work& work, OpenStep& step) try {
  Workers::Outputs files = workers_->run(work);
  std::vector<std::string> outputs = blobs_->download(files);
  if (outputs.size() < work.outputs.size()) {
    // Only running it here can tell a mistake in the source from a broken worker.
    step.workers_complaint = outputs.empty() ? "" : outputs[0].substr(0, outputs[0].find('\n'));
    return {};
  }
  step.workers_outputs = std::move(files);
  return outputs;
} catch (const Fault& fault) {
  if (fault.kind == Fault::Kind::unreachable) throw;
  note_workers_fault(fault);
  return {};
}

void Session::keep(const Request& request) {
  std::unique_lock lock(mutex_);
  OpenStep step = std::move(open_steps_.extract(request.id).mapped());
  lock.unlock();
  if (request.outputs.empty()) {
    workers_faults_in_a_row_ = 0;
  } else if (step.workers_complaint || !step.workers_outputs.empty()) {
    const std::string complaint = step.workers_complaint.value_or("").substr(0, 200);
    note_workers_fault({Fault::Kind::failed,
                        cat("has a worker that failed at a step which runs well here",
                            complaint.empty() ? "" : cat(" (", complaint, ')'),
                            "; workers need /bin/sh, glibc, memory and this machine's processor")});
  }
  if (!store(std::move(step.key), request.outputs, step.workers_outputs)) return;
  lock.lock();
  ++totals_.stored;
}

bool Session::store(Action key, const std::vector<std::string>& own_outputs,
                    const Workers::Outputs& workers_outputs) try {
  if (!may_write_) return false;
  auto request = connection_.request<api::UpdateActionResultRequest>();
  *request.mutable_action_digest() = key.digest;
  Blobs& blobs = key.description;  // the API wants these stored too
  for (std::size_t i = 0; i < key.outputs.size(); ++i) {
    api::OutputFile& file = *request.mutable_action_result()->add_output_files();
    file.set_path(key.outputs[i]);
    *file.mutable_digest() =
        own_outputs.empty() ? workers_outputs.at(i).digest() : blobs.add(own_outputs.at(i));
  }
  blobs_->upload(blobs);
  api::ActionResult stored;
  connection_.retrying([&] {
    connection_.check(cache_->UpdateActionResult(Call(connection_).context(), request, &stored),
                      "store a result");
  });
  failed_writes_in_a_row_ = 0;
  return true;
} catch (const Fault& fault) {
  if (fault.kind == Fault::Kind::unreachable) throw;
  if (fault.kind == Fault::Kind::denied) {
    if (may_write_.exchange(false)) note(fault, only_reads);
    return false;
  }
  note(fault, "such steps are not shared");
  if (fault.kind == Fault::Kind::failed && ++failed_writes_in_a_row_ >= most_faults_in_a_row)
    may_write_ = false;
  return false;
}

std::string Session::describe() {
  connection_.ask_capabilities();
  return cat("answers in ",
             std::chrono::ceil<std::chrono::milliseconds>(connection_.latency()).count(),
             " ms, and has a cache", has_workers_ ? " and workers" : " but no workers");
}

void Session::note(const Fault& fault, std::string_view consequence) {
  const std::lock_guard lock(mutex_);
  // Calls that were cancelled for an earlier fault are not faults of their own.
  if (connection_.calls.is_cancelled()) return;
  if (totals_.faults++ == 0)
    warning_ =
        cat("the remote at ", connection_.server.address, ' ', fault.what(), "\n  ", consequence);
}

void Session::note_workers_fault(const Fault& fault) {
  note(fault, step_runs_here);
  blobs_->forget_uploads();
  if (++workers_faults_in_a_row_ >= most_faults_in_a_row) workers_->stop();
}

void Session::give_up(const Fault& fault) {
  note(fault, "this build goes on without it");
  stop();
}

}  // namespace kbuild::tool::remote
