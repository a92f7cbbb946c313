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
  BufferView<std::byte> memory_of(const CallPlan::Buffer& buffer);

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
  /// One buffer, or several that overlap, between guards.
  struct Region {
    BufferView<std::byte> guard(bool is_after);
    /// Neighbours differ, so that copying one buffer's guard over another's shows. As floats they
    /// are of like size, so that adding one to another does too.
    std::byte guard_value() const { return static_cast<std::byte>(0x41 + first->input % 7); }
    std::size_t end() const { return last->offset + last->bytes(); }
    void check_guards(std::vector<Invocation::Finding>& findings);

    const CallPlan::Buffer* first;  ///< to begin
    const CallPlan::Buffer* last;   ///< to end
    std::size_t guard_bytes;
    Buffer<std::byte> memory;
  };

  StreamView stream_;
  CallPlan plan_;
  std::map<std::size_t, Region> regions_;
  std::deque<TensorMap> maps_;
  CallPlan::Launchable arguments_;
};

}  // namespace kbuild::detail
