#include "connection.hpp"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <thread>

namespace kbuild::tool::remote {
namespace {

constexpr std::uint64_t least_bytes_a_second = 250'000;
constexpr std::size_t longest_complaint = 400;
constexpr std::chrono::milliseconds first_pause(100);
// The pauses double. A server that has never answered is probably down, and gets fewer.
constexpr int retries_before_any_answer = 3;  // 0.7 s
constexpr int retries = 5;                    // 3.1 s

std::shared_ptr<grpc::Channel> channel_to(const Server& server) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(1 << 30);
  arguments.SetUserAgentPrefix("kbuild");
  // Asking DNS for a service's settings only delays the first call.
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  for (const char* name :
       {GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, GRPC_ARG_MAX_RECONNECT_BACKOFF_MS})
    arguments.SetInt(name, static_cast<int>(first_pause.count()));
  // A proxy would take credentials off this machine.
  if (server.is_on_this_machine) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(
      "dns:///" + server.address,
      server.uses_tls
          ? grpc::SslCredentials({server.authorities, server.private_key, server.certificate})
          : grpc::InsecureChannelCredentials(),
      arguments);
}

/// A server may quote the header that it refuses, or only the token after "Bearer".
std::string without_secrets(std::string text, const Server& server) {
  constexpr std::string_view cover = "***";
  for (const Property& header : server.headers) {
    const std::string secret = header.value.substr(header.value.rfind(' ') + 1);
    for (std::size_t at = text.find(secret); at != std::string::npos;
         at = text.find(secret, at + cover.size())) {
      text.replace(at, secret.size(), cover);
    }
  }
  return artifacts::join(artifacts::split(text, "\r\n"), " ").substr(0, longest_complaint);
}

}  // namespace

void CallGroup::cancel() {
  const std::lock_guard lock(mutex_);
  is_cancelled_ = true;
  for (grpc::ClientContext* call : calls_) call->TryCancel();
}

Call::Call(const Server& server, CallGroup& group, std::chrono::seconds limit) : group_(group) {
  for (const Property& header : server.headers) context_.AddMetadata(header.name, header.value);
  if (limit.count() != 0) context_.set_deadline(std::chrono::system_clock::now() + limit);
  const std::lock_guard lock(group_.mutex_);
  group_.calls_.insert(&context_);
  if (group_.is_cancelled_) context_.TryCancel();
}

Call::~Call() {
  const std::lock_guard lock(group_.mutex_);
  group_.calls_.erase(&context_);
}

Connection::Connection(Server its_server)
    : server(std::move(its_server)), channel(channel_to(server)) {}

void Connection::check(const grpc::Status& status, const char* deed) const {
  using enum Fault::Kind;
  if (status.ok()) return;
  const std::string cause = cat(" (", without_secrets(status.error_message(), server), ')');
  switch (const grpc::StatusCode code = status.error_code()) {
    case grpc::DEADLINE_EXCEEDED:
      throw Fault(unreachable, "did not answer in time; if it is only slow, raise --remote-timeout",
                  code);
    case grpc::UNAVAILABLE:
    case grpc::CANCELLED:
      throw Fault(unreachable,
                  cat("cannot be reached", cause, "; check that it runs, and whether ",
                      "it wants grpc:// or grpcs://"),
                  code);
    case grpc::UNAUTHENTICATED:
    case grpc::PERMISSION_DENIED:
      throw Fault(
          denied,
          cat("does not let you ", deed, cause, "; check KBUILD_REMOTE_TOKEN or --remote-headers"),
          code);
    case grpc::RESOURCE_EXHAUSTED:
      throw Fault(failed, cat("is too full or too busy to ", deed, cause), code);
    default: throw Fault(failed, cat("refused to ", deed, cause), code);
  }
}

void Connection::check(const google::rpc::Status& status, const char* deed) const {
  // The server did answer, whatever the code says.
  if (status.code() == grpc::OK) return;
  throw Fault(
      Fault::Kind::failed,
      cat(status.code() == grpc::RESOURCE_EXHAUSTED ? "is too full or too busy to " : "failed to ",
          deed, " (", without_secrets(status.message(), server), ')'),
      status.code());
}

void Connection::retrying(const std::function<void()>& attempt) {
  const bool has_answered = latency() != Clock::duration::max();
  for (int failures = 0;; ++failures) {
    try {
      return attempt();
    } catch (Fault& fault) {
      if (fault.code != grpc::UNAVAILABLE || calls.is_cancelled()) throw;
      if (failures < (has_answered ? retries : retries_before_any_answer)) {
        std::this_thread::sleep_for(first_pause * (1 << failures));
        continue;
      }
      // Perhaps only one of its parts is down.
      api::ServerCapabilities unused;
      if (has_answered && get_capabilities(unused).ok()) fault.kind = Fault::Kind::failed;
      fault.code = grpc::UNKNOWN;  // so that no caller tries as long again
      throw;
    }
  }
}

std::chrono::seconds Connection::time_for(std::uint64_t bytes) const {
  return std::chrono::seconds(server.call_seconds + bytes / least_bytes_a_second);
}

grpc::Status Connection::get_capabilities(api::ServerCapabilities& capabilities) {
  api::GetCapabilitiesRequest request;
  request.set_instance_name(server.instance);
  const Clock::time_point start = Clock::now();
  grpc::Status status = api::Capabilities::NewStub(channel)->GetCapabilities(
      Call(*this).context(), request, &capabilities);
  // Some caches do not serve this call.
  if (!status.ok() && status.error_code() != grpc::UNIMPLEMENTED) return status;
  latency_ = std::min(latency_.load(), Clock::now() - start);
  return grpc::Status::OK;
}

api::ServerCapabilities Connection::ask_capabilities() {
  api::ServerCapabilities capabilities;
  retrying([&] { check(get_capabilities(capabilities), "use this instance"); });
  return capabilities;
}

}  // namespace kbuild::tool::remote
