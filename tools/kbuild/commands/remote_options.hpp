#pragma once

#include <optional>

#include "commands/options.hpp"
#include "engine/remote/protocol.hpp"

namespace kbuild::tool {

/// Each `--remote-some-name` that is not given comes from `KBUILD_REMOTE_SOME_NAME`.
struct RemoteOptions : Options {
  using Options::Options;

  /// Nothing where no remote is asked for.
  Expected<std::optional<remote::Server>> server() const;
  /// How many steps may wait for it at once.
  Expected<unsigned> steps_at_once() const;

  cl::opt<std::string> remote = option<std::string>("remote");
  cl::opt<std::string> remote_instance = option<std::string>("remote-instance");
  cl::opt<bool> remote_read_only = option<bool>("remote-read-only");
  cl::opt<bool> remote_exec = option<bool>("remote-exec");
  cl::list<std::string> remote_platform = list("remote-platform");
  cl::opt<std::string> remote_headers = option<std::string>("remote-headers");
  cl::opt<bool> remote_trusted_network = option<bool>("remote-trusted-network");
  cl::opt<std::string> remote_ca = option<std::string>("remote-ca");
  cl::opt<std::string> remote_cert = option<std::string>("remote-cert");
  cl::opt<std::string> remote_key = option<std::string>("remote-key");
  cl::opt<std::string> remote_jobs = option<std::string>("remote-jobs");
  cl::opt<std::string> remote_timeout = option<std::string>("remote-timeout");
};

}  // namespace kbuild::tool
