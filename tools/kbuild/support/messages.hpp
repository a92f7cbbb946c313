#pragma once

// The tool's end of a `ToolChannel`.

#include "support/process.hpp"
#include "support/tool_channel.hpp"

namespace kbuild::tool {

/// Gives nothing where the worker has ended.
template <class Message>
Expected<std::optional<Message>> receive_message(Child& worker, Child::Deadline deadline) {
  const std::string size = KBUILD_TRY(worker.receive(sizeof(std::uint64_t), deadline));
  if (size.size() != sizeof(std::uint64_t)) return std::nullopt;
  return artifacts::decode<Message>(
      KBUILD_TRY(worker.receive(artifacts::read_at<std::uint64_t>(size, 0), deadline)));
}

}  // namespace kbuild::tool
