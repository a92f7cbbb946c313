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

void GuardedRun::Guarded::reset(std::byte poison) {
  fill_bytes(memory.slice(0, guard_bytes), guard());
  fill_bytes(memory.slice(guard_bytes + size_bytes(), guard_bytes), guard());
  if (plan.data != nullptr) return data().upload(plan.data->bytes());
  fill_bytes(data(), plan.is_zeroed ? std::byte{0} : poison);
}

Tensor GuardedRun::Guarded::download() {
  Tensor tensor(*plan.layout.type, *plan.layout.shape);
  data().download(tensor.bytes());
  return tensor;
}

void GuardedRun::Guarded::check_guards(std::vector<Invocation::Finding>& findings) {
  for (const bool after : {false, true}) {
    std::vector<std::byte> bytes =
        memory.slice(after ? guard_bytes + size_bytes() : 0, guard_bytes).to_host();
    if (!after) std::reverse(bytes.begin(), bytes.end());
    const auto changed =
        std::find_if(bytes.begin(), bytes.end(), [&](std::byte byte) { return byte != guard(); });
    if (changed == bytes.end()) continue;
    const std::size_t count = size_bytes() / plan.layout.type->size();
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
    const Output& layout = buffer.layout;
    const std::size_t bytes = element_count(*layout.shape) * layout.type->size();
    memory_.emplace(buffer.memory, Guarded{buffer, guard_bytes,
                                           Buffer<std::byte>(bytes + 2 * guard_bytes, stream)});
  }
  std::vector<Argument> memory;
  for (const CallPlan::Buffer& buffer : plan_.buffers()) {
    const Argument plain = Argument::buffer(memory_.at(buffer.memory).data(), *buffer.layout.type);
    memory.push_back(buffer.map ? Argument(maps_.emplace_back(plain, *buffer.map)) : plain);
  }
  arguments_ = plan_.with_memory(memory);
}

std::size_t GuardedRun::buffer_bytes() const {
  std::size_t bytes = 0;
  for (const auto& [index, buffer] : memory_) bytes += buffer.size_bytes();
  return bytes;
}

void GuardedRun::reset(std::byte poison) {
  for (auto& [index, buffer] : memory_) buffer.reset(poison);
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
    if (buffer.writable)
      invocation.results.push_back(
          {buffer.argument, buffer.name, memory_.at(buffer.memory).download()});
  }
  for (auto& [index, buffer] : memory_) buffer.check_guards(invocation.findings);
  for (const Fault& overlap : plan_.restricted_overlaps()) {
    invocation.findings.push_back({Invocation::Finding::Kind::restricted_overlap,
                                   static_cast<std::size_t>(overlap.argument), overlap.message});
  }
  return invocation;
}

}  // namespace kbuild::detail
