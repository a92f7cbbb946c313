#include "kbuild/detail/memory.hpp"

#include "artifacts/text.hpp"
#include "cuda/allocation.hpp"
#include "cuda/capture.hpp"
#include "cuda/pointer.hpp"

namespace kbuild::detail {
namespace {

using artifacts::cat;

bool has_work(const Memory& memory) {
  if (memory.moved_from) fail_moved_from("the buffer");
  return memory.count > 0;
}

void host_copy(const Memory& memory, cu::Address to, cu::Address from, std::size_t bytes,
               const Owner* pinned, std::string_view action) {
  const StreamView stream = memory.stream();
  const ContextScope cuda(context_of(stream));
  if (pinned != nullptr) {
    const Recording recording(stream, action);
    recording.keep(Access::keep(*pinned));
    recording.use(memory.allocation);
  } else {
    refuse_if_recording(
        stream, action,
        "copy outside the capture, or use upload_async or download_async with Pinned memory");
  }
  check(cuda->cuMemcpyAsync(to, from, bytes, stream.native_handle()), action);
  if (pinned == nullptr) check(cuda->cuStreamSynchronize(stream.native_handle()), action);
}

}  // namespace

Memory Memory::foreign(const void* pointer, std::size_t count, const Type& type,
                       StreamView stream) {
  const Context& context = context_of(stream);
  const Memory memory{
      reinterpret_cast<std::uintptr_t>(pointer), count, &context, nullptr, stream.native_handle(),
      thread_of(stream.native_handle())};
  if (count == 0) return memory;
  const auto refusal = [&](ErrorCode code, const std::string& why) {
    return Error(code, cat("cannot view ", count, ' ', type.name(), " elements: ", why));
  };
  if (pointer == nullptr) throw refusal(ErrorCode::null_pointer, "the pointer is null");
  context.require_alive();
  const Pointee pointee = Pointee::at(memory.address, count, type.size(), stream);
  if (const auto fault = why_unreachable(pointee, stream))
    throw refusal(fault->code, fault->message);
  const std::size_t room = pointee.room / type.size();
  if (count > room) throw refusal(ErrorCode::out_of_range, cat("the allocation ends after ", room));
  return memory;
}

StreamView Memory::stream() const {
  if (allocation != nullptr) return allocation->owner().here();
  return Access::stream(&require(context, "the buffer"),
                        handle_here(foreign_stream, foreign_thread), nullptr);
}

Memory Memory::slice(std::size_t offset, std::size_t length, std::size_t element_size) const {
  if (moved_from) fail_moved_from("the buffer");
  if (offset > count || length > count - offset) {
    throw Error(ErrorCode::out_of_range, cat("cannot reach ", artifacts::counted(length, "element"),
                                             " at offset ", offset, ": the buffer holds ", count));
  }
  Memory part = *this;
  part.address += offset * element_size;
  part.count = length;
  return part;
}

Memory Memory::reinterpret(const Type& from, const Type& to) const {
  const std::size_t bytes = count * from.size();
  if (to.size() == 0 || bytes % to.size() != 0) {
    throw Error(ErrorCode::extent, cat("cannot view ", bytes, " bytes as ", to.name(),
                                       ": that is not a multiple of its size, ", to.size()));
  }
  if (address % to.align() != 0) {
    throw Error(ErrorCode::misaligned,
                cat("cannot view the buffer as ", to.name(), ": it starts ", address % to.align(),
                    " bytes past that type's alignment of ", to.align()));
  }
  Memory typed = *this;
  typed.count = bytes / to.size();
  return typed;
}

void Memory::zero(std::size_t element_size) const {
  if (!has_work(*this)) return;
  const StreamView on = stream();
  const ContextScope cuda(context_of(on));
  Recording(on, "zero a buffer").use(allocation);
  check(cuda->cuMemsetD8Async(address, 0, count * element_size, on.native_handle()),
        "zero a buffer");
}

void Memory::copy_from(const Memory& source, std::size_t element_size) const {
  const bool work = has_work(*this);
  if (has_work(source) != work || source.count != count) {
    throw Error(ErrorCode::extent, cat("cannot copy ", artifacts::counted(source.count, "element"),
                                       " into a buffer of ", count, "\n  slice the larger one"));
  }
  if (!work) return;
  const StreamView on = stream();
  const StreamView from = source.stream();
  const ContextScope cuda(context_of(on));
  source.context->require_alive();
  const Recording recording(on, "copy between buffers");
  // The source's stream must neither be behind the copy nor run ahead and free what it reads.
  const bool crosses = from != on && (source.allocation == nullptr ||
                                      !may_use(on, source.context, source.allocation));
  if (crosses) order_after(on, from);
  recording.use(allocation);
  recording.use(source.allocation);
  check(cuda->cuMemcpyAsync(address, source.address, count * element_size, on.native_handle()),
        "copy between buffers");
  // Waiting for a recorded copy would draw the source's stream into the capture.
  if (crosses && (!recording || is_recording(from))) order_after(from, on);
}

void Memory::upload(const void* host, std::size_t element_size, const Owner* pinned) const {
  if (!has_work(*this)) return;
  host_copy(*this, address, reinterpret_cast<cu::Address>(host), count * element_size, pinned,
            "upload");
}

void Memory::download(void* host, std::size_t element_size, const Owner* pinned) const {
  if (!has_work(*this)) return;
  host_copy(*this, reinterpret_cast<cu::Address>(host), address, count * element_size, pinned,
            "download");
}

}  // namespace kbuild::detail
