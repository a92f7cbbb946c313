// The hot path. Whatever a right launch does not need is in a cold function.

#include <array>

#include "artifacts/text.hpp"
#include "load/kernel_state.hpp"
#include "runtime/capture.hpp"
#include "runtime/log.hpp"

namespace kbuild {

using namespace detail;
using artifacts::cat;

namespace {

using Attributes = std::array<cu::LaunchAttribute, 3>;

unsigned fill_attributes(const Binding& binding, const Geometry& geometry,
                         const LaunchOptions* options, Attributes& attributes) {
  using Id = cu::LaunchAttribute::Id;
  unsigned count = 0;
  if (geometry.has_cluster) {
    if (geometry.cluster_blocks() > max_portable_cluster) binding.allow_large_cluster();
    attributes[count++] = {Id::cluster,
                           {geometry.cluster[0], geometry.cluster[1], geometry.cluster[2]}};
  }
  if (options != nullptr && options->cooperative) attributes[count++] = {Id::cooperative, {1}};
  if (options != nullptr && options->programmatic) attributes[count++] = {Id::programmatic, {1}};
  return count;
}

[[gnu::cold, noreturn]] void fail_launch(cu::Status status, const Kernel& kernel,
                                         const Context& context, const Geometry& geometry) {
  const std::string heading = "cannot launch " + state_of(kernel).signature->text();
  if (status == cu::Status::cooperative_launch_too_large) {
    const int resident =
        context.limits.multiprocessors * kernel.occupancy(Access::device(context),
                                                          static_cast<int>(geometry.threads()),
                                                          geometry.shared_bytes);
    throw Error(heading,
                {{ErrorCode::grid_size, -1,
                  cat("the grid is ", dimensions_text(geometry.grid),
                      " blocks, but a cooperative launch must fit the device at once, which holds ",
                      resident)}});
  }
  if (status == cu::Status::invalid_cluster_size) {
    throw Error(heading,
                {{ErrorCode::cluster_size, -1,
                  cat("the device cannot place a cluster of ", dimensions_text(geometry.cluster),
                      " such blocks; up to ", max_portable_cluster, " is portable")}});
  }
  fail(status, "launch " + kernel.name());
}

[[gnu::cold]] void retain_for_graph(const Keep& kernel, const StreamView& stream,
                                    std::span<const Argument> args) {
  Capture::retain(stream, kernel, nullptr);
  for (const Argument& argument : args) {
    if (const Allocation* buffer = Access::data(argument).allocation) {
      Capture::retain(stream, nullptr, buffer);
    }
  }
}

[[gnu::cold]] void log_launch(const Kernel& kernel, const Geometry& geometry,
                              const StreamView& stream) {
  log("launch ", kernel.name(), " grid(", dimensions_text(geometry.grid), ") block(",
      dimensions_text(geometry.block), ") shared(", geometry.shared_bytes, ") on ",
      stream_label(stream.native_handle()));
}

[[gnu::cold]] void blame_fault(const Kernel& kernel, const Geometry& geometry,
                               const StreamView& stream) {
  const ContextScope cuda(context_of(stream));
  if (Capture::is_recording(stream)) return;
  const cu::Status status = cuda->cuStreamSynchronize(stream.native_handle());
  if (!is_device_fault(status)) return check(status, "synchronize after " + kernel.name());
  throw Error(ErrorCode::device_fault,
              cat(state_of(kernel).signature->text(), " faulted on the GPU: ", status_text(status),
                  "\n  it ran with grid(", dimensions_text(geometry.grid), ") block(",
                  dimensions_text(geometry.block), "); compute-sanitizer finds the line"));
}

/// A call that is on its way to the driver.
struct Launch {
  const Kernel& kernel;
  const Keep& keep;
  const Binding& binding;
  const LaunchOptions* options;
  const StreamView& stream;
  std::span<const Argument> args;

  [[gnu::always_inline]] void submit(const Geometry& geometry, void** pointers) const {
    const Context& context = binding.context;
    if (context.api.log_launches) log_launch(kernel, geometry, stream);
    if (geometry.is_empty()) return;
    if (geometry.shared_bytes != 0) binding.allow_shared(geometry.shared_bytes);
    if (Capture::any()) retain_for_graph(keep, stream, args);

    Attributes attributes;
    const cu::LaunchConfig config{{geometry.grid[0], geometry.grid[1], geometry.grid[2]},
                                  {geometry.block[0], geometry.block[1], geometry.block[2]},
                                  geometry.shared_bytes,
                                  stream.native_handle(),
                                  attributes.data(),
                                  options != nullptr || geometry.has_cluster
                                      ? fill_attributes(binding, geometry, options, attributes)
                                      : 0};
    // A real stream names its context, which saves making it current. The null streams do not, and
    // a driver is free to insist.
    cu::Status status = cu::Status::invalid_context;
    if (reinterpret_cast<std::uintptr_t>(config.stream) > cu::stream_per_thread) [[likely]] {
      status = context.api.cuLaunchKernelEx(&config, binding.function, pointers, nullptr);
    }
    if (status == cu::Status::invalid_context) [[unlikely]] {
      status =
          ContextScope(context)->cuLaunchKernelEx(&config, binding.function, pointers, nullptr);
    }
    if (status != cu::Status::success) fail_launch(status, kernel, context, geometry);
    if (context.api.sync_launches) blame_fault(kernel, geometry, stream);
  }

  [[gnu::noinline]] void check_fully_and_submit() const {
    Call call(*state_of(kernel).signature, args, &stream);
    const Geometry geometry = resolve_geometry(call, options, binding.limits);
    call.throw_if_refused();
    submit(geometry, call.pointers());
  }
};

}  // namespace

void Kernel::launch_list(const LaunchOptions* options, const StreamView& stream,
                         std::span<const Argument> args) const {
  KernelState& kernel = state_of(*this);
  const Context& context = context_of(stream);
  context.require_alive();
  const Binding& binding = kernel.bind(context);
  const auto launch = [&] {
    return Launch{*this, Access::keep(state_), binding, options, stream, args};
  };

  std::array<void*, QuickCheck::max_arguments> pointers;
  Geometry geometry;
  if (kernel.signature->quick.passes(args, stream, options, binding.limits, pointers.data(),
                                     geometry)) [[likely]] {
    return launch().submit(geometry, pointers.data());
  }
  launch().check_fully_and_submit();
}

}  // namespace kbuild
