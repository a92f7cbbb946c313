#pragma once

// A build system starts many launchers at once, and they must share the machine without a daemon.
// Each core and each piece of memory is one byte of a file, and whoever uses it holds a lock on
// that byte. The system drops a process's locks however it ends, so nothing is ever left taken.

#include <mutex>
#include <string>
#include <vector>

#include "engine/jobserver.hpp"

namespace kbuild::tool {

/// The cores that no other launcher is using, for where there is no jobserver.
class IdleCores final : public TokenSource {
 public:
  /// Takes one at once, for the turn that every process has.
  IdleCores(const std::string& path, unsigned count);

  std::optional<char> try_acquire() override;
  void release(char token) override;

 private:
  std::optional<char> take();

  Descriptor file_;
  std::mutex mutex_;
  std::vector<bool> held_;
};

/// Waits until `bytes` of the `total` are free, and holds them while the descriptor is open. Where
/// the file cannot be locked, it waits for nothing.
Descriptor claim_shared_memory(const std::string& path, std::uint64_t bytes, std::uint64_t total);

}  // namespace kbuild::tool
