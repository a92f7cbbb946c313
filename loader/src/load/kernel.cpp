#include "kbuild/kernel.hpp"

#include "artifacts/canonical.hpp"
#include "artifacts/text.hpp"
#include "cuda/stream_state.hpp"
#include "load/foreign.hpp"
#include "load/kernel_state.hpp"

namespace kbuild {

using namespace detail;
using artifacts::cat;

namespace {

const Binding& bind(const Kernel& kernel, Device device) {
  const Context& context = *Access::context(device);
  context.require_alive();
  return state_of(kernel).bind(context);
}

/// By its name in the source, or else by its symbol.
const artifacts::Variable& find_variable(const std::vector<artifacts::Variable>& variables,
                                         std::string_view wanted, const std::string& heading) {
  std::vector<const artifacts::Variable*> found;
  const auto gather = [&](const auto& is_meant) {
    for (const artifacts::Variable& variable : variables) {
      if (is_meant(variable)) found.push_back(&variable);
    }
  };
  gather([&](const auto& one) { return one.name == wanted || one.symbol == wanted; });
  if (found.empty()) {
    const std::string spelling = artifacts::canonical_spelling(wanted);
    gather([&](const auto& one) { return artifacts::canonical_spelling(one.name) == spelling; });
  }
  if (found.size() == 1) return *found[0];
  if (!found.empty()) {
    throw Error(ErrorCode::unknown_variable,
                cat(heading, "several have that name; give one's symbol: ",
                    artifacts::join(found, ", ", [](const auto* one) { return one->symbol; })));
  }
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
  const std::string heading = cat("cannot use the variable ", wanted, " of ", name(), ": ");
  const artifacts::Variable& found = find_variable(binding.image.variables, wanted, heading);
  if (found.size != bytes) {
    throw Error(ErrorCode::variable_size,
                cat(heading, "it has ", found.size, " bytes, but the host's value has ", bytes));
  }
  return {binding.address_of(found), bytes,
          &binding.context,          nullptr,
          stream.native_handle(),    thread_of(stream.native_handle())};
}

}  // namespace kbuild
