#include "engine/remote/client.hpp"

#include <llvm/Support/FileSystem.h>

#include "engine/remote/work.hpp"
#include "support/messages.hpp"

namespace kbuild::tool::remote {
namespace {

using Kind = Request::Kind;

constexpr std::string_view goes_on = "\n  this build goes on without the remote";

}  // namespace

Client::Client(Server server, Supervisor& supervisor, Scheduler& scheduler, Trace& trace, Warn warn)
    : server_(std::move(server)),
      supervisor_(supervisor),
      scheduler_(scheduler),
      trace_(trace),
      warn_(std::move(warn)),
      program_(parent_of(real_path(own_executable)) + "/kbuild-remote") {
  is_usable_ = llvm::sys::fs::can_execute(program_);
  if (is_usable_) return;
  warn_once(cat("a remote needs ", program_, ", and this kbuild was built without it; install ",
                "pkg-config, libgrpc++-dev, protobuf-compiler-grpc and libssl-dev, and build ",
                "kbuild again", goes_on));
}

Client::~Client() {
  if (!child_) return;
  has_warned_ = true;  // its end is no surprise now
  child_->stop();
  receiver_.join();
}

void Client::start() {
  if (!is_usable_) return;
  auto child = supervisor_.start(
      {.arguments = {program_}, .speaks_protocol = true, .ends_itself = true}, "kbuild-remote");
  if (!child) {
    is_usable_ = false;
    return warn_once(cat(toString(child.takeError()), goes_on));
  }
  child_.emplace(std::move(*child)).send(framed(server_));
  receiver_ = std::thread([this] { receive_replies(); });
}

bool Client::is_started() {
  std::call_once(started_, [this] { start(); });
  return child_.has_value();
}

void Client::receive_replies() {
  // With no deadline it cannot fail.
  while (auto reply = cantFail(receive_message<Reply>(*child_, std::nullopt))) {
    if (!reply->warning.empty()) warn_once(reply->warning);
    if (reply->has_given_up) is_usable_ = false;
    const std::lock_guard lock(mutex_);
    if (auto waiting = unanswered_.extract(reply->id))
      waiting.mapped().set_value(std::move(*reply));
  }
  is_usable_ = false;
  warn_once(cat(program_, " ended early; run it to see whether it lacks a library", goes_on));
  const std::lock_guard lock(mutex_);
  has_ended_ = true;
  for (auto& [id, promise] : std::exchange(unanswered_, {})) promise.set_value({id});
}

void Client::warn_once(const std::string& text) {
  if (!has_warned_.exchange(true)) warn_(text);
}

void Client::send(const Request& request) {
  if (!is_started()) return;
  const std::string bytes = framed(request);
  const std::lock_guard lock(sending_);
  child_->send(bytes);
}

Reply Client::ask(Request request) {
  if (!is_started()) return {};
  std::unique_lock lock(mutex_);
  request.id = ++requests_;
  if (has_ended_) return {request.id};
  std::future<Reply> reply = unanswered_[request.id].get_future();
  lock.unlock();
  send(std::exchange(request, {}));
  return reply.get();
}

Digest Client::identify(const std::string& path) {
  return ask({.kind = Kind::identify, .text = path}).digest;
}

Answer Client::obtain(Work work, std::string subject) {
  const Scheduler::Waiting waiting(scheduler_);
  Trace::Span span(trace_, "remote-miss", std::move(subject));
  const std::size_t input_bytes = work.inputs[0].bytes.size();
  Reply reply = ask({.kind = Kind::obtain, .work = std::move(work)});
  if (reply.outputs.empty()) return {reply.id};
  std::size_t output_bytes = 0;
  for (const std::string& output : reply.outputs) output_bytes += output.size();
  span.set_phase(reply.was_run ? "remote-run" : "remote-hit");
  span.add_figure("bytes_sent", reply.was_run ? input_bytes : 0);
  span.add_figure("bytes_received", output_bytes);
  return {reply.id, output_from(std::move(reply.outputs)), reply.was_run};
}

void Client::keep(const Answer& answer, const ProgramOutput* own_output) {
  if (!is_usable_) return;
  Request request{.kind = Kind::keep, .id = *answer.id};
  if (own_output != nullptr) request.outputs = outputs_of(*own_output);
  send(request);
}

std::optional<std::string> Client::get(std::string key) {
  const Scheduler::Waiting waiting(scheduler_);
  Reply reply = ask({.kind = Kind::get, .text = std::move(key)});
  return reply.outputs.empty() ? std::nullopt : std::optional(std::move(reply.outputs[0]));
}

void Client::put(std::string key, std::string value) {
  Request request{.kind = Kind::put, .text = std::move(key)};
  request.outputs.push_back(std::move(value));
  if (is_usable_) send(request);
}

std::string Client::describe() { return ask({.kind = Kind::describe}).description; }

std::optional<std::string> Client::finish() {
  if (!child_) return std::nullopt;
  Trace::Span span(trace_, "remote-finish", "");
  const Totals totals = ask({.kind = Kind::finish}).totals;
  span.add_figure("steps_stored", totals.stored);
  span.add_figure("total_bytes_sent", totals.bytes_sent);
  span.add_figure("total_bytes_received", totals.bytes_received);
  return cat("remote: ", counted(sources_found_, "source"), " and ", counted(totals.found, "step"),
             " found, ", totals.run, " run",
             totals.run != 0 ? " in " + counted(totals.actions, "action") : "", ", ", totals.stored,
             " stored", totals.faults != 0 ? ", " + counted(totals.faults, "fault") : "", "; ",
             artifacts::byte_size(totals.bytes_sent), " sent, ",
             artifacts::byte_size(totals.bytes_received), " received");
}

}  // namespace kbuild::tool::remote
