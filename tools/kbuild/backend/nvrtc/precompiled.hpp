#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>

#include "backend/context.hpp"
#include "backend/nvrtc/worker.hpp"

namespace kbuild::tool {

/// Precompiled headers, shared among sources, workers and runs. NVRTC does not notice when a header
/// inside one has changed, so they are keyed by the contents of all that their includes can reach.
class PrecompiledHeaders {
 public:
  explicit PrecompiledHeaders(const Context& context) : context_(context) {}

  /// Finds the header for `prefix`, a request of only the source's first directives. With `create`,
  /// it is made if there is none.
  Expected<std::optional<StepFile>> get(const Key& key, NvrtcWorker& worker, NvrtcRequest prefix,
                                        bool create);
  /// For one that turned out to be damaged, or not to suit NVRTC.
  void discard(const Key& key);

 private:
  struct Slot {
    bool looked_up = false;
    bool in_the_making = false;
    bool refused = false;
    unsigned bypassed = 0;
    std::optional<StepFile> header;
  };

  Expected<std::optional<StepFile>> make(const Key& key, NvrtcWorker& worker, NvrtcRequest prefix);

  const Context& context_;
  std::mutex mutex_;
  std::condition_variable made_;
  std::map<Hash, Slot> slots_;
};

}  // namespace kbuild::tool
