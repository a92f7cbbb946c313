#pragma once

#include <vector>

#include "arrays.hpp"

namespace kbuild::python {

/// The streams on which a call's frameworks make and free its arrays, where the kernel runs on
/// another.
class OtherStreams {
 public:
  void add(void* handle, bool is_torch) { streams_.push_back({handle, is_torch}); }
  /// For an array whose framework does not tell its stream.
  void add_unknown() { has_unknown_ = true; }

  /// Makes the kernel's stream wait for what the others have queued.
  void order_before(const StreamView& own) const;
  /// Keeps the frameworks from reusing the memory before the kernel ends. With `torch_knows`,
  /// PyTorch has been told, and its stream need not wait.
  void order_after(const StreamView& own, bool torch_knows) const;

 private:
  struct Other {
    void* handle;
    bool is_torch;
  };

  std::vector<Other> streams_;
  bool has_unknown_ = false;
};

}  // namespace kbuild::python
