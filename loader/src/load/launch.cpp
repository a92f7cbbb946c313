// The hot path. Whatever a right launch does not need is in a cold function.

#include <array>

#include "artifacts/text.hpp"
#include "cuda/capture.hpp"
#include "cuda/log.hpp"
#include "load/call_saver.hpp"
#include "load/foreign.hpp"
#include "load/kernel_state.hpp"

namespace kbuild {

using namespace detail;
using artifacts::cat;

namespace {

/// A launch as the driver takes it.
class Config {
 public:
  Config(const Binding& binding, const Geometry& geometry, const LaunchOptions* options,
         const StreamView& stream)
      : config_{{geometry.grid[0], geometry.grid[1], geometry.grid[2]},
                {geometry.block[0], geometry.block[1], geometry.block[2]},
                geometry.shared_bytes,
                stream.native_handle(),
                attributes_.data(),
                0} {
    if (geometry.shared_bytes != 0) binding.allow_shared(geometry.shared_bytes);
    if (geometry.has_cluster) [[unlikely]]
      add_cluster(binding, geometry);
    if (options == nullptr) return;
    if (options->cooperative) add({Id::cooperative, {1}});
    if (options->programmatic && binding.may_start_early) add({Id::programmatic, {1}});
  }
  Config(const Config&) = delete;
  Config& operator=(const Config&) = delete;
  ~Config() = default;

  const cu::LaunchConfig* get() const { return &config_; }

 private:
  using Id = cu::LaunchAttribute::Id;

  void add(const cu::LaunchAttribute& attribute) {
    attributes_[config_.attribute_count++] = attribute;
  }
  void add_cluster(const Binding& binding, const Geometry& geometry) {
    if (geometry.cluster_blocks() > max_portable_cluster) binding.allow_large_cluster();
    add({Id::cluster, {geometry.cluster[0], geometry.cluster[1], geometry.cluster[2]}});
    if (!binding.limits.bounds.grid_counts_clusters) return;
    for (int axis = 0; axis < 3; ++axis) config_.grid[axis] /= geometry.cluster[axis];
  }

  std::array<cu::LaunchAttribute, 3> attributes_;
  cu::LaunchConfig config_;
};

/// Clusters leave gaps on the device, so fewer of their blocks fit.
int resident_blocks(const Kernel& kernel, const Binding& binding, const Geometry& geometry,
                    const StreamView& stream) {
  if (!geometry.has_cluster) {
    return binding.context.limits.multiprocessors *
           kernel.occupancy(stream.device(), static_cast<int>(geometry.threads()),
                            geometry.shared_bytes);
  }
  int clusters = 0;
  check(ContextScope(binding.context)
            ->cuOccupancyMaxActiveClusters(&clusters, binding.function,
                                           Config(binding, geometry, nullptr, stream).get()),
        "launch " + kernel.name());
  return clusters * static_cast<int>(geometry.cluster_blocks());
}

[[gnu::cold, noreturn]] void fail_launch(cu::Status status, const Kernel& kernel,
                                         const Binding& binding, const Geometry& geometry,
                                         const StreamView& stream) {
  const auto refusal = [&](ErrorCode code, const auto&... why) {
    return Error("cannot launch " + state_of(kernel).signature->text(), {{code, -1, cat(why...)}});
  };
  if (status == cu::Status::cooperative_launch_too_large) {
    throw refusal(ErrorCode::grid_size, "the grid is ", dimensions_text(geometry.grid),
                  " blocks, but a cooperative launch must fit the device at once, which holds ",
                  resident_blocks(kernel, binding, geometry, stream),
                  geometry.has_cluster ? " in such clusters" : "");
  }
  if (status == cu::Status::invalid_cluster_size && geometry.has_cluster) {
    throw refusal(ErrorCode::cluster_size, "the device cannot place a cluster of ",
                  dimensions_text(geometry.cluster), " such blocks; up to ", max_portable_cluster,
                  " is portable");
  }
  // These two are checked ahead, unless the code is compressed.
  if (status == cu::Status::invalid_cluster_size) {
    throw refusal(ErrorCode::cluster_size,
                  "the kernel needs a cluster, and a grid that is a multiple of it");
  }
  if (status == cu::Status::invalid_value && is_foreign(binding.image)) {
    throw refusal(ErrorCode::launch_bounds, "the driver refuses a block of ",
                  dimensions_text(geometry.block),
                  " threads; see whether the kernel requires another (its __block_size__, or "
                  ".reqntid)");
  }
  fail(status, "launch " + kernel.name());
}

/// Whether the launch can go straight to the driver: it runs now, and needs no other context.
bool is_plain(const Context& context, CUstream_st* stream) {
  // A real stream names its context, and a default one means the current context.
  CUctx_st* current = nullptr;
  if (is_default_stream(stream) &&
      (context.api.cuCtxGetCurrent(&current) != cu::Status::success || current != context.handle)) {
    return false;
  }
  cu::CaptureStatus capture{};
  return context.api.cuStreamIsCapturing(stream, &capture) == cu::Status::success &&
         capture == cu::CaptureStatus::none;
}

[[gnu::noinline]] cu::Status launch_in_scope(const Keep& kernel, const Binding& binding,
                                             const Config& config, const StreamView& stream,
                                             std::span<const Argument> args, void** pointers) {
  const Recording recording(stream, "launch a kernel");
  if (recording) {
    recording.keep(kernel);
    for (const Argument& argument : args) recording.use(Access::data(argument).allocation);
  }
  return binding.context.api.cuLaunchKernelEx(config.get(), binding.function, pointers, nullptr);
}

[[gnu::cold]] void log_launch(const Kernel& kernel, const Geometry& geometry,
                              const StreamView& stream) {
  log("launch ", kernel.name(), " grid(", dimensions_text(geometry.grid), ") block(",
      dimensions_text(geometry.block), ") shared(", geometry.shared_bytes, ") on ",
      stream_label(stream.native_handle()));
}

/// Programs do this and get away with it, so it is no error.
[[gnu::cold]] void warn_of_overlaps(KernelState& kernel, Call& call) {
  const std::vector<Fault> overlaps = call.restricted_overlaps();
  if (overlaps.empty() || kernel.has_warned_of_overlap.exchange(true)) return;
  for (const Fault& overlap : overlaps) {
    const std::string& name = kernel.signature->info.name;
    std::fputs(cat("kbuild: warning: in ", name, ", ", overlap.message, '\n').c_str(), stderr);
  }
}

[[gnu::cold]] void blame_fault(const Kernel& kernel, const Geometry& geometry,
                               const StreamView& stream) {
  const ContextScope cuda(context_of(stream));
  if (is_recording(stream)) return;
  const cu::Status status = cuda->cuStreamSynchronize(stream.native_handle());
  if (!is_device_fault(status)) return check(status, "synchronize after " + kernel.name());
  throw Error(ErrorCode::device_fault,
              cat(state_of(kernel).signature->text(), " faulted on the GPU: ", status_text(status),
                  "\n  it ran with grid(", dimensions_text(geometry.grid), ") block(",
                  dimensions_text(geometry.block), "); compute-sanitizer finds the line"));
}

}  // namespace

void Kernel::launch_list(const LaunchOptions* options, const StreamView& stream,
                         std::span<const Argument> args) const {
  KernelState& kernel = state_of(*this);
  const Context& context = context_of(stream);
  context.require_alive();
  const Binding& binding = kernel.bind(context);
  Call call(*kernel.signature, {args}, &stream, options, binding.limits);
  const Geometry geometry = resolve_geometry(call, options, binding.limits);
  call.throw_if_refused();

  const Driver& api = context.api;
  std::unique_ptr<CallSaver> saver;
  if (api.watches_launches) [[unlikely]] {
    if (api.log_launches) log_launch(*this, geometry, stream);
    if (api.saves_calls)
      saver = CallSaver::begin({kernel, binding, stream, args, call, options, geometry});
  }
  if (geometry.is_empty()) return;
  const Config config(binding, geometry, options, stream);
  cu::Status status = cu::Status::invalid_context;
  if (is_plain(context, stream.native_handle())) [[likely]] {
    status = api.cuLaunchKernelEx(config.get(), binding.function, call.pointers(), nullptr);
  }
  // A driver is also free to insist on a current context.
  if (status == cu::Status::invalid_context) [[unlikely]] {
    status = launch_in_scope(Access::keep(state_), binding, config, stream, args, call.pointers());
  }
  if (status != cu::Status::success) fail_launch(status, *this, binding, geometry, stream);
  if (!api.watches_launches) [[likely]]
    return;
  if (saver) saver->finish();
  if (!api.sync_launches) return;
  warn_of_overlaps(kernel, call);
  blame_fault(*this, geometry, stream);
}

}  // namespace kbuild
