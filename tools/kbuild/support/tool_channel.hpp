#pragma once

// How the tool talks to its worker processes. A message is a u64 length, and then a record.

#include <unistd.h>

#include <cstdio>
#include <memory>

#include "artifacts/encoding.hpp"

namespace kbuild::tool {

template <class Message>
std::string framed(const Message& message) {
  const std::string body = artifacts::encode(message);
  return std::string(artifacts::bytes_of(std::uint64_t{body.size()})) + body;
}

/// A worker's end. What its libraries print from now on stays out of the channel.
class ToolChannel {
 public:
  // NOLINTNEXTLINE(clang-analyzer-unix.StdCLibraryFunctions): a new worker has descriptors left
  ToolChannel() : out_(fdopen(dup(STDOUT_FILENO), "w"), std::fclose) {
    dup2(STDERR_FILENO, STDOUT_FILENO);
  }

  template <class Message>
  void send(const Message& message) const {
    const std::string bytes = framed(message);
    std::fwrite(bytes.data(), 1, bytes.size(), out_.get());
    std::fflush(out_.get());
  }

  /// Gives nothing once the tool has no more to ask.
  template <class Message>
  std::optional<Message> receive() const {
    std::uint64_t size = 0;
    if (std::fread(&size, sizeof size, 1, stdin) != 1) return std::nullopt;
    std::string body(size, '\0');
    body.resize(std::fread(body.data(), 1, size, stdin));
    return artifacts::decode<Message>(body);
  }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> out_;
};

}  // namespace kbuild::tool
