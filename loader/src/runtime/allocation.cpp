#include "runtime/allocation.hpp"

#include <cstring>
#include <utility>

#include "artifacts/text.hpp"
#include "runtime/capture.hpp"

namespace kbuild::detail {

using artifacts::byte_size;
using artifacts::cat;

Allocation::Allocation(std::size_t bytes, StreamView stream) : owner_(stream) {
  const Context& context = context_of(stream);
  const ContextScope cuda(context);
  // In a capture, a stream-ordered allocation would exist only while the graph runs.
  stream_ordered_ = context.limits.stream_ordered_allocation && !Capture::is_recording(stream);
  if (bytes == 0) return;
  const cu::Status status = stream_ordered_
                                ? cuda->cuMemAllocAsync(&address_, bytes, stream.native_handle())
                                : cuda->cuMemAlloc(&address_, bytes);
  if (status == cu::Status::success) return;
  const std::string action = cat("allocate ", byte_size(bytes), " on ", context.label());
  const Device device = stream.device();
  if (status != cu::Status::out_of_memory && bytes <= device.total_memory()) fail(status, action);
  throw Error(
      ErrorCode::out_of_memory,
      cat("cannot ", action, ": ", byte_size(device.free_memory()), " of its ",
          byte_size(device.total_memory()), " is free\n  free other buffers, or ask for less"));
}

Allocation::~Allocation() {
  if (address_ == 0) return;
  release_in(context_of(stream()), [&](const Driver& api) { release(api); });
}

void Allocation::release(const Driver& api) const {
  if (stream_ordered_) {
    try {
      for (const Sharer& sharer : sharers_) order_after(stream(), sharer.stream.view);
      check(api.cuMemFreeAsync(address_, stream().native_handle()), "free a buffer");
      return;
    } catch (const Error&) {
      api.cuCtxSynchronize();
    }
  }
  api.cuMemFree(address_);
}

void Allocation::admit(StreamView other, std::string_view heading) const {
  if (auto fault = ownership_fault(&context_of(stream()), nullptr, other)) {
    throw Error(std::string(heading), {std::move(*fault)});
  }
  if (other != stream()) order_after(other, stream());
}

void Allocation::hand_over(StreamView stream) {
  admit(stream, "cannot hand the buffer over");
  for (const Sharer& sharer : sharers_) order_after(stream, sharer.stream.view);
  owner_ = HeldStream(stream);
}

void Allocation::share_with(StreamView stream) {
  admit(stream, "cannot share the buffer");
  const std::lock_guard lock(mutex_);
  if (usable_on(stream.native_handle())) return;
  sharers_.push_front({HeldStream(stream), newest_.load(std::memory_order_relaxed)});
  newest_.store(&sharers_.front(), std::memory_order_release);
}

std::optional<Fault> ownership_fault(const Context* context, const Allocation* allocation,
                                     const StreamView& stream) {
  if (context != nullptr && context != &context_of(stream)) {
    return context_mismatch("the buffer", *context, context_of(stream));
  }
  if (allocation == nullptr || allocation->usable_on(stream.native_handle())) return std::nullopt;
  return Fault{ErrorCode::wrong_stream, -1,
               cat("the buffer belongs to ", stream_label(allocation->stream().native_handle()),
                   ", not to ", stream_label(stream.native_handle()),
                   "; call its hand_over(stream) or share_with(stream) first")};
}

std::size_t allocation_size(std::size_t count, const Type& type) {
  std::ptrdiff_t bytes = 0;
  if (!__builtin_mul_overflow(count, type.size(), &bytes)) return static_cast<std::size_t>(bytes);
  throw Error(ErrorCode::overflow,
              cat("cannot allocate ", static_cast<std::ptrdiff_t>(count), ' ', type.name(),
                  " elements: the count is negative, or the size overflows"));
}

Storage::Storage(std::size_t count, const Type& type, StreamView stream) {
  const auto allocation = std::make_shared<Allocation>(allocation_size(count, type), stream);
  memory_ = {allocation->address(), count, &context_of(stream), allocation.get()};
  Access::keep(owner_) = allocation;
}

Storage::Storage(Storage&& other) noexcept { *this = std::move(other); }

Storage& Storage::operator=(Storage&& other) noexcept {
  const Memory taken = std::exchange(other.memory_, {.moved_from = true});
  Owner owner = std::move(other.owner_);
  Capture::postpone_free(memory_.allocation);
  memory_ = taken;
  owner_ = std::move(owner);
  return *this;
}

Storage::~Storage() { Capture::postpone_free(memory_.allocation); }

void Storage::hand_over(StreamView stream) {
  if (memory_.moved_from) fail_moved_from("the buffer");
  if (memory_.allocation != nullptr) memory_.allocation->hand_over(stream);
}

void Storage::share_with(StreamView stream) const {
  if (memory_.moved_from) fail_moved_from("the buffer");
  if (memory_.allocation != nullptr) memory_.allocation->share_with(stream);
}

PinnedStorage::PinnedStorage(std::size_t count, const Type& type, Device device) : count_(count) {
  const std::size_t bytes = allocation_size(count, type);
  if (bytes == 0) return;
  const Context* context = Access::context(device);
  check(ContextScope(*context)->cuMemHostAlloc(&data_, bytes, cu::host_alloc_portable),
        cat("pin ", byte_size(bytes), " of host memory"));
  Access::keep(owner_) = std::shared_ptr<void>(data_, [context](void* data) {
    release_in(*context, [&](const Driver& api) { api.cuMemFreeHost(data); });
  });
  std::memset(data_, 0, bytes);
}

PinnedStorage::PinnedStorage(PinnedStorage&& other) noexcept { *this = std::move(other); }

PinnedStorage& PinnedStorage::operator=(PinnedStorage&& other) noexcept {
  data_ = std::exchange(other.data_, nullptr);
  count_ = std::exchange(other.count_, 0);
  owner_ = std::move(other.owner_);
  return *this;
}

}  // namespace kbuild::detail
