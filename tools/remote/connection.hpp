#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <set>
#include <stdexcept>

#include "artifacts/text.hpp"
#include "engine/remote/protocol.hpp"
#include "execution.grpc.pb.h"

namespace kbuild::tool::remote {

namespace api = ::build::bazel::remote::execution::v2;
using artifacts::cat;
using Clock = std::chrono::steady_clock;

/// Its text completes "the remote at HOST:PORT ...".
struct Fault : std::runtime_error {
  enum class Kind : std::uint8_t {
    unreachable,  ///< further calls would only wait
    denied,       ///< further calls of this kind would be denied too
    failed,       ///< the next call may succeed
    bad_data,     ///< about one blob
  };

  Fault(Kind its_kind, const std::string& text, int its_code = grpc::UNKNOWN)
      : runtime_error(text), kind(its_kind), code(its_code) {}

  Kind kind;
  int code;  ///< gRPC's
};

/// Calls that can be cancelled together.
class CallGroup {
 public:
  /// Also those that start later.
  void cancel();
  bool is_cancelled() const { return is_cancelled_; }

 private:
  friend class Call;
  std::mutex mutex_;
  std::set<grpc::ClientContext*> calls_;
  std::atomic<bool> is_cancelled_ = false;
};

class Connection {
 public:
  explicit Connection(Server its_server);

  /// Throws unless the status is OK. `deed` completes "refused to ...".
  void check(const grpc::Status& status, const char* deed) const;
  void check(const google::rpc::Status& status, const char* deed) const;

  /// A request with the instance and the digest function.
  template <class Request>
  Request request() const {
    Request made;
    made.set_instance_name(server.instance);
    made.set_digest_function(api::DigestFunction::SHA256);
    return made;
  }

  /// Runs `attempt`, and again after growing pauses while it throws that the server is unavailable.
  void retrying(const std::function<void()>& attempt);

  /// How long a call that moves this much may take.
  std::chrono::seconds time_for(std::uint64_t bytes = 0) const;
  api::ServerCapabilities ask_capabilities();
  /// Of the quickest `ask_capabilities` so far.
  Clock::duration latency() const { return latency_; }

  const Server server;
  const std::shared_ptr<grpc::Channel> channel;
  CallGroup calls;
  std::atomic<std::uint64_t> bytes_sent = 0, bytes_received = 0;

 private:
  grpc::Status get_capabilities(api::ServerCapabilities& capabilities);

  std::atomic<Clock::duration> latency_ = Clock::duration::max();
};

/// The context of one call, with the credentials.
class Call {
 public:
  /// A `limit` of zero is none.
  Call(const Server& server, CallGroup& group, std::chrono::seconds limit);
  explicit Call(Connection& connection, std::uint64_t bytes = 0)
      : Call(connection.server, connection.calls, connection.time_for(bytes)) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  grpc::ClientContext* context() { return &context_; }

 private:
  CallGroup& group_;
  grpc::ClientContext context_;
};

}  // namespace kbuild::tool::remote
