#include "cuda/allocation.hpp"

#include <cstring>
#include <utility>

#include "artifacts/text.hpp"
#include "cuda/capture.hpp"
#include "cuda/own_memory.hpp"

namespace kbuild::detail {

using artifacts::byte_size;
using artifacts::cat;

Allocation::Allocation(std::size_t bytes, StreamView stream, bool in_stream_order)
    : context_(context_of(stream)), owner_(stream), bytes_(bytes) {
  const ContextScope cuda(context_);
  if (bytes == 0) return;
  if (in_stream_order) pool_ = &Pool::of(context_);
  const auto allocate = [&] {
    return pool_ != nullptr ? pool_->allocate(address_, bytes, stream.native_handle())
                            : cuda->cuMemAlloc(&address_, bytes);
  };
  const Device device = stream.device();
  cu::Status status = allocate();
  if (status == cu::Status::out_of_memory && bytes <= device.total_memory()) {
    // Frees that other streams have not reached yet may be enough.
    device.release_unused_memory();
    status = allocate();
  }
  if (status == cu::Status::success) return;
  const std::string action = cat("allocate ", byte_size(bytes), " on ", context_.label());
  if (status != cu::Status::out_of_memory && bytes <= device.total_memory()) fail(status, action);
  throw Error(
      ErrorCode::out_of_memory,
      cat("cannot ", action, ": ", byte_size(device.free_memory()), " of its ",
          byte_size(device.total_memory()), " is free\n  free other buffers, or ask for less"));
}

Allocation::~Allocation() {
  if (address_ == 0 || forked.load(std::memory_order_relaxed)) return;
  OwnMemory::forget(context_, address_);
  // Either may be a green context that is gone.
  const Context& owners = *Access::context(owner_.here());
  const Context& context = owners.is_alive() ? owners : context_;
  if (pool_ != nullptr && !context.is_alive()) {
    pool_->abandon(address_, bytes_);
    return;
  }
  release_in(context, [&](const ContextScope& cuda) {
    if (pool_ == nullptr) {
      cuda->cuMemFree(address_);
      return;
    }
    if (!free_in_stream_order()) {
      cuda.wait_for_all_work();
      cuda->cuMemFree(address_);
    }
    pool_->forget(bytes_);
  });
}

bool Allocation::free_in_stream_order() const noexcept {
  try {
    // Other people's streams need only outlive the buffer.
    const auto is_off_limits = [&](const HeldStream& held) {
      return (outlives_buffer_ && held.is_borrowed()) || is_recording(held.here());
    };
    if (any_stream(is_off_limits)) return false;
    const StreamView stream = owner_.here();
    for (const Sharer& sharer : sharers_) order_after(stream, sharer.stream.here());
    return context_.api.cuMemFreeAsync(address_, stream.native_handle()) == cu::Status::success;
  } catch (const std::exception&) {
    return false;
  }
}

void Allocation::disown() noexcept {
  any_stream([&](const HeldStream& held) {
    const StreamView stream = held.here();
    release_in(*Access::context(stream), [&](const ContextScope&) {
      Recording(stream, "free a buffer").keep(shared_from_this());
    });
    return false;
  });
  outlives_buffer_ = weak_from_this().use_count() > 1;
}

void Allocation::admit(StreamView other, std::string_view heading) const {
  if (!context_.shares_memory_with(context_of(other))) {
    throw Error(std::string(heading), {why_not_use(other, &context_, nullptr)});
  }
  if (!owner_.covers(other)) order_after(other, owner_.here());
}

void Allocation::hand_over(StreamView stream) {
  admit(stream, "cannot hand the buffer over");
  for (const Sharer& sharer : sharers_) order_after(stream, sharer.stream.here());
  owner_ = HeldStream(stream);
}

void Allocation::share_with(StreamView stream) {
  admit(stream, "cannot share the buffer");
  const std::lock_guard lock(mutex_);
  if (usable_on(stream)) return;
  sharers_.push_front({HeldStream(stream), newest_.load(std::memory_order_relaxed)});
  newest_.store(&sharers_.front(), std::memory_order_release);
}

Fault why_not_use(const StreamView& stream, const Context* context, const Allocation* allocation) {
  if (allocation == nullptr || !may_use(stream, context, nullptr)) {
    return context_mismatch("the buffer", require(context, "the buffer"), context_of(stream));
  }
  return Fault{ErrorCode::wrong_stream, -1,
               cat("the buffer belongs to ", allocation->owner().label(), ", not to ",
                   stream_label(stream.native_handle()),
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
  const std::size_t bytes = allocation_size(count, type);
  // In a capture, a stream-ordered allocation would exist only while the graph runs.
  const bool recording = is_recording(stream);
  if (!recording) release_ended_graphs();
  const auto allocation = std::make_shared<Allocation>(
      bytes, stream, context_of(stream).limits.stream_ordered_allocation && !recording);
  if (recording && stream != StreamView::null_stream(stream.device())) {
    Recording(stream, "allocate a buffer").keep(allocation);
  }
  if (bytes != 0) OwnMemory::remember(context_of(stream), allocation->address(), bytes);
  memory_ = {allocation->address(), count, &context_of(stream), allocation.get()};
  Access::keep(owner_) = allocation;
}

Storage::Storage(Storage&& other) noexcept { *this = std::move(other); }

Storage& Storage::operator=(Storage&& other) noexcept {
  const Memory taken = std::exchange(other.memory_, {.moved_from = true});
  Owner owner = std::move(other.owner_);
  if (memory_.allocation != nullptr) memory_.allocation->disown();
  memory_ = taken;
  owner_ = std::move(owner);
  return *this;
}

Storage::~Storage() {
  if (memory_.allocation != nullptr) memory_.allocation->disown();
}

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
    release_in(*context, [&](const ContextScope& cuda) { cuda->cuMemFreeHost(data); });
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
