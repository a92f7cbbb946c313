#pragma once

#include <deque>
#include <map>

#include "call/plan.hpp"

namespace kbuild::detail {

void fill_bytes(BufferView<std::byte> memory, std::byte value);

/// A call's buffers on the device, each between guard bytes. It keeps views of the arguments. Any
/// kernel with the same parameters can run on it.
class GuardedRun {
 public:
  GuardedRun(const Signature& signature, StreamView stream, const HostArguments& arguments,
             const InvokeOptions& options);

  const CallPlan& plan() const { return plan_; }
  std::span<const Argument> arguments() const { return arguments_.args; }
  std::size_t buffer_bytes() const;
  BufferView<std::byte> memory_of(const CallPlan::Buffer& buffer) {
    return memory_.at(buffer.memory).data();
  }

  /// Restores the guards and the data, and fills the outputs with `poison`.
  void reset(std::byte poison);
  void launch(const Kernel& kernel) const {
    kernel.launch(plan_.options(), stream_, arguments_.args);
  }
  /// Launches on the buffers as they are, and downloads.
  Invocation run(const Kernel& kernel);
  /// Resets, launches and downloads.
  Invocation invoke(const Kernel& kernel, std::byte poison);

 private:
  struct Guarded {
    std::size_t size_bytes() const { return memory.size() - 2 * guard_bytes; }
    BufferView<std::byte> data() { return memory.slice(guard_bytes, size_bytes()); }
    /// Neighbours differ, so that copying one buffer's guard over another's shows. As floats they
    /// are of like size, so that adding one to another does too.
    std::byte guard() const { return static_cast<std::byte>(0x41 + plan.input % 7); }

    void reset(std::byte poison);
    Tensor download();
    void check_guards(std::vector<Invocation::Finding>& findings);

    const CallPlan::Buffer& plan;
    std::size_t guard_bytes;
    Buffer<std::byte> memory;
  };

  StreamView stream_;
  CallPlan plan_;
  std::map<std::size_t, Guarded> memory_;  // by the place of its buffer in the plan
  std::deque<TensorMap> maps_;
  CallPlan::Launchable arguments_;
};

}  // namespace kbuild::detail
