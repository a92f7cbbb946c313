#include "call/guarded_run.hpp"

#include <algorithm>

#include "artifacts/text.hpp"
#include "call/shape.hpp"
#include "cuda/stream_state.hpp"

namespace kbuild::detail {
namespace {

using artifacts::cat;

void require_data_if_read_only(const Signature& signature, const CallPlan::Buffer& buffer) {
  if (buffer.data != nullptr || buffer.writable) return;
  throw Error(
      "cannot launch " + signature.to_string(),
      {{ErrorCode::const_buffer, static_cast<int>(buffer.argument),
        cat(buffer.name, ": the kernel only reads it, so it needs data and cannot be an output")}});
}

}  // namespace

void fill_bytes(BufferView<std::byte> memory, std::byte value) {
  if (memory.empty()) return;
  const StreamView stream = memory.stream();
  check(ContextScope(context_of(stream))
            ->cuMemsetD8Async(reinterpret_cast<cu::Address>(memory.native_handle()),
                              std::to_integer<unsigned char>(value), memory.size(),
                              stream.native_handle()),
        "fill a buffer");
}

BufferView<std::byte> GuardedRun::Region::guard(bool is_after) {
  return is_after ? memory.slice(guard_bytes + end(), guard_bytes)
                  : memory.slice(0, guard_bytes + first->offset);
}

void GuardedRun::Region::check_guards(std::vector<Invocation::Finding>& findings) {
  for (const bool after : {false, true}) {
    const CallPlan::Buffer& plan = after ? *last : *first;
    std::vector<std::byte> bytes = guard(after).to_host();
    if (!after) std::reverse(bytes.begin(), bytes.end());
    const auto changed = std::find_if(bytes.begin(), bytes.end(),
                                      [&](std::byte byte) { return byte != guard_value(); });
    if (changed == bytes.end()) continue;
    const std::size_t count = plan.bytes() / plan.layout.type->size();
    const std::size_t distance =
        static_cast<std::size_t>(changed - bytes.begin()) / plan.layout.type->size();
    findings.push_back(
        {Invocation::Finding::Kind::out_of_bounds_write, plan.argument,
         cat(plan.name, ": the kernel wrote ", after ? "past the end" : "before the start",
             ", at element ", after ? cat(count + distance) : cat('-', distance + 1),
             " of a buffer of ", count)});
  }
}

GuardedRun::GuardedRun(const Signature& signature, StreamView stream,
                       const HostArguments& arguments, const InvokeOptions& options)
    : stream_(stream),
      plan_(signature, arguments, options.launch, stream.device().limits().multiprocessors) {
  const std::size_t guard_bytes =
      (std::min<std::size_t>(options.guard_bytes, 1 << 30) + 255) / 256 * 256;
  for (const CallPlan::Buffer& buffer : plan_.buffers()) {
    if (&plan_.buffers()[buffer.memory] != &buffer) continue;
    require_data_if_read_only(signature, buffer);
    Region& region = regions_
                         .try_emplace(buffer.region,
                                      Region{&plan_.buffers()[buffer.region], &buffer, guard_bytes})
                         .first->second;
    if (buffer.offset + buffer.bytes() > region.end()) region.last = &buffer;
  }
  for (auto& [index, region] : regions_)
    region.memory = Buffer<std::byte>(region.end() + 2 * guard_bytes, stream);
  std::vector<Argument> memory;
  for (const CallPlan::Buffer& buffer : plan_.buffers()) {
    const Argument plain = Argument::buffer(memory_of(buffer), *buffer.layout.type);
    memory.push_back(buffer.map ? Argument(maps_.emplace_back(plain, *buffer.map)) : plain);
  }
  arguments_ = plan_.with_memory(memory);
}

std::size_t GuardedRun::buffer_bytes() const {
  std::size_t bytes = 0;
  for (const auto& [index, region] : regions_) bytes += region.end() - region.first->offset;
  return bytes;
}

BufferView<std::byte> GuardedRun::memory_of(const CallPlan::Buffer& buffer) {
  Region& region = regions_.at(buffer.region);
  return region.memory.slice(region.guard_bytes + buffer.offset, buffer.bytes());
}

void GuardedRun::reset(std::byte poison) {
  for (auto& [index, region] : regions_) {
    for (const bool is_after : {false, true})
      fill_bytes(region.guard(is_after), region.guard_value());
  }
  // Data comes last, since an output may lie over an input.
  for (const bool has_data : {false, true}) {
    for (const CallPlan::Buffer& buffer : plan_.buffers()) {
      if ((buffer.data != nullptr) != has_data || &plan_.buffers()[buffer.memory] != &buffer)
        continue;
      has_data ? memory_of(buffer).upload(buffer.data->bytes())
               : fill_bytes(memory_of(buffer), buffer.is_zeroed ? std::byte{0} : poison);
    }
  }
}

Invocation GuardedRun::invoke(const Kernel& kernel, std::byte poison) {
  reset(poison);
  return run(kernel);
}

Invocation GuardedRun::run(const Kernel& kernel) {
  launch(kernel);
  stream_.synchronize();
  Invocation invocation;
  for (const CallPlan::Buffer& buffer : plan_.buffers()) {
    if (!buffer.writable) continue;
    Tensor tensor(*buffer.layout.type, *buffer.layout.shape);
    memory_of(buffer).download(tensor.bytes());
    invocation.results.push_back({buffer.argument, buffer.name, std::move(tensor)});
  }
  for (auto& [index, region] : regions_) region.check_guards(invocation.findings);
  for (const Fault& overlap : plan_.restricted_overlaps()) {
    invocation.findings.push_back({Invocation::Finding::Kind::restricted_overlap,
                                   static_cast<std::size_t>(overlap.argument), overlap.message});
  }
  return invocation;
}

}  // namespace kbuild::detail
