#include "load/kernel_state.hpp"

#include "artifacts/text.hpp"
#include "call/kernels.hpp"
#include "cuda/log.hpp"
#include "load/call_saver.hpp"
#include "load/foreign.hpp"

namespace kbuild::detail {

using artifacts::cat;

void Binding::allow_large_shared() const {
  check(ContextScope(context)->cuFuncSetAttribute(
            function, cu::FunctionAttribute::max_dynamic_shared_bytes, limits.room_for_shared()),
        "allow more than 48 KB of shared memory");
  large_shared_allowed.store(true, std::memory_order_release);
}

void Binding::allow_large_cluster() const {
  if (large_cluster_allowed.load(std::memory_order_acquire)) return;
  check(ContextScope(context)->cuFuncSetAttribute(
            function, cu::FunctionAttribute::non_portable_cluster_size, 1),
        "allow a cluster of more than 8 blocks");
  large_cluster_allowed.store(true, std::memory_order_release);
}

cu::Address Binding::address_of(const artifacts::Variable& variable) const {
  const ContextScope cuda(context);
  cu::Address address = 0;
  std::size_t size = 0;
  const auto locate = variable.managed ? cuda->cuLibraryGetManaged : cuda->cuLibraryGetGlobal;
  check(locate(&address, &size, library, variable.symbol.c_str()),
        cat("find the variable ", variable.name));
  return address;
}

const artifacts::Entry* KernelState::entry_for(int capability) const {
  const artifacts::Image* image = module->image_for(capability);
  for (const artifacts::Entry& entry : signature->info.entries) {
    if (image != nullptr && entry.arch == image->arch) return &entry;
  }
  return nullptr;
}

void KernelState::fail_no_image(int capability) const {
  const artifacts::KernelInfo& info = signature->info;
  const std::string present = artifacts::join(
      info.entries, ", ", [](const artifacts::Entry& entry) { return entry.arch.name(); });
  const artifacts::Image* image = module->image_for(capability);
  const std::string remedy =
      image != nullptr
          ? cat(info.source, " was built for ", image->arch.name(),
                " but leaves the kernel out there")
          : cat("rebuild with --arch ", capability, ", or add ", capability, " to ARCHITECTURES");
  throw Error(ErrorCode::no_image, cat("cannot load ", info.name, ": the GPU is sm_", capability,
                                       ", but the kernel has only ", present, "\n  ", remedy));
}

void KernelState::load_for_visible_devices() {
  for (int ordinal = 0; ordinal < driver().device_count; ++ordinal) {
    const int capability = capability_of(ordinal);
    if (entry_for(capability) == nullptr) continue;
    module->library(*module->image_for(capability), signature->info.name);
    return;
  }
  fail_no_image(capability_of(0));
}

const Binding& KernelState::add_binding(const Context& context) {
  const ContextScope cuda(context);
  const std::lock_guard lock(mutex_);
  if (const Binding* known = find(context)) return *known;

  const artifacts::Entry* entry = entry_for(context.capability);
  if (entry == nullptr) fail_no_image(context.capability);
  const artifacts::Image& image = *module->image_for(context.capability);
  const std::string& name = signature->info.name;
  CUlib_st* library = module->library(image, name);
  CUkern_st* kernel = nullptr;
  module->check_loading(cuda->cuLibraryGetKernel(&kernel, library, entry->symbol.c_str()), image,
                        name);
  CUfunc_st* function = nullptr;
  module->check_loading(cuda->cuKernelGetFunction(&function, kernel), image, name);
  const auto attribute = [&](cu::FunctionAttribute wanted) {
    int value = 0;
    check(cuda->cuFuncGetAttribute(&value, wanted, function), "query the kernel");
    return value;
  };
  const LaunchLimits limits{
      context.limits,
      is_foreign(image) ? foreign_bounds(image.code, name, context.capability) : entry->bounds,
      attribute(cu::FunctionAttribute::max_threads_per_block),
      attribute(cu::FunctionAttribute::registers),
      attribute(cu::FunctionAttribute::shared_bytes),
      context.capability >= 90};
  bindings_.emplace_front(new Binding{context, image, library, function,
                                      newest_.load(std::memory_order_relaxed),
                                      attribute(cu::FunctionAttribute::ptx_version) >= 90, limits});
  if (context.api.saves_calls) note_first_values(*this, *bindings_.front());
  newest_.store(bindings_.front().get(), std::memory_order_release);
  if (logging()) log(name, " uses its ", image.arch.name(), " image on ", context.label());
  return *bindings_.front();
}

const LaunchLimits& limits_on(const Kernel& kernel, const StreamView& stream) {
  return state_of(kernel).bind(*Access::context(stream)).limits;
}

const artifacts::Unit& unit_of(const Kernel& kernel) { return state_of(kernel).module->unit(); }

std::string artifact_of(const Kernel& kernel) {
  const artifacts::Unit& unit = unit_of(kernel);
  return write_container(&state_of(kernel).signature->info, unit.hash(), &unit);
}

std::vector<AddressRange> variables_of(const Kernel& kernel, const StreamView& stream) {
  const Binding& binding = state_of(kernel).bind(*Access::context(stream));
  std::vector<AddressRange> ranges;
  ranges.reserve(binding.image.variables.size());
  for (const artifacts::Variable& variable : binding.image.variables)
    ranges.push_back({binding.address_of(variable), variable.size});
  return ranges;
}

}  // namespace kbuild::detail
