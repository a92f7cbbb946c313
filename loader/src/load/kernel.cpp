#include "kbuild/kernel.hpp"

#include <algorithm>

#include "artifacts/text.hpp"
#include "load/foreign.hpp"
#include "load/kernel_state.hpp"
#include "runtime/stream_state.hpp"

namespace kbuild {

using namespace detail;
using artifacts::cat;

namespace {

const Binding& bind(const Kernel& kernel, Device device) {
  const Context& context = *Access::context(device);
  context.require_alive();
  return state_of(kernel).bind(context);
}

}  // namespace

const std::string& Kernel::name() const { return state_of(*this).signature->info.name; }

Signature Kernel::signature() const { return Access::wrap<Signature>(state_of(*this).signature); }

void Kernel::prepare(Device device) const { bind(*this, device); }

CUfunc_st* Kernel::native_handle(Device device) const { return bind(*this, device).function; }

KernelAttributes Kernel::attributes(Device device) const {
  const Binding& binding = bind(*this, device);
  int local_bytes = 0;
  check(
      ContextScope(binding.context)
          ->cuFuncGetAttribute(&local_bytes, cu::FunctionAttribute::local_bytes, binding.function),
      "query the kernel");
  return {is_foreign(binding.image) ? "foreign" : binding.image.arch.name(),
          binding.limits.registers, binding.limits.static_shared_bytes, local_bytes,
          binding.limits.max_threads};
}

int Kernel::occupancy(Device device, int threads_per_block, std::size_t shared_bytes) const {
  const Binding& binding = bind(*this, device);
  binding.allow_shared(shared_bytes);
  int blocks = 0;
  check(ContextScope(binding.context)
            ->cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, binding.function,
                                                          threads_per_block, shared_bytes),
        cat("find the occupancy of ", name(), " with ", threads_per_block, " threads"));
  return blocks;
}

int Kernel::suggested_block_size(Device device, std::size_t shared_bytes) const {
  const Binding& binding = bind(*this, device);
  binding.allow_shared(shared_bytes);
  const std::vector<std::uint32_t>& exact = binding.limits.bounds.block;
  if (!exact.empty()) return static_cast<int>(exact[0] * exact[1] * exact[2]);
  int grid = 0;
  int block = 0;
  check(ContextScope(binding.context)
            ->cuOccupancyMaxPotentialBlockSize(&grid, &block, binding.function, nullptr,
                                               shared_bytes, 0),
        "suggest a block size for " + name());
  return block;
}

Memory Kernel::variable(std::string_view wanted, std::size_t bytes, StreamView stream) const {
  const Binding& binding = bind(*this, stream.device());
  const std::vector<artifacts::Variable>& variables = binding.image.variables;
  const auto found = std::find_if(variables.begin(), variables.end(),
                                  [&](const auto& variable) { return variable.name == wanted; });
  const std::string heading = cat("cannot use the variable ", wanted, " of ", name(), ": ");
  if (found == variables.end()) {
    std::vector<std::string> names;
    names.reserve(variables.size());
    for (const artifacts::Variable& variable : variables) names.push_back(variable.name);
    throw Error(ErrorCode::unknown_variable,
                cat(heading, "its module has ",
                    names.empty() ? "no variables"
                                  : "none of that name; the nearest: " +
                                        artifacts::join(artifacts::nearest(wanted, names), ", "),
                    "\n  a variable is reached through a kernel that uses it"));
  }
  if (found->size != bytes) {
    throw Error(ErrorCode::variable_size,
                cat(heading, "it has ", found->size, " bytes, but the host's value has ", bytes));
  }
  const ContextScope cuda(binding.context);
  cu::Address address = 0;
  std::size_t size = 0;
  const auto locate = found->managed ? cuda->cuLibraryGetManaged : cuda->cuLibraryGetGlobal;
  check(locate(&address, &size, binding.library, found->symbol.c_str()),
        cat("find the variable ", wanted));
  return {address,
          bytes,
          &binding.context,
          nullptr,
          stream.native_handle(),
          thread_of(stream.native_handle())};
}

}  // namespace kbuild
