#pragma once

#include <atomic>
#include <forward_list>
#include <memory>
#include <mutex>

#include "cuda/pool.hpp"
#include "cuda/stream_state.hpp"

namespace kbuild::detail {

/// A block of device memory, and the streams that may use it.
struct Allocation : std::enable_shared_from_this<Allocation> {
 public:
  /// Without `in_stream_order`, the memory exists at once, whatever the stream is doing.
  Allocation(std::size_t bytes, StreamView stream, bool in_stream_order);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  cu::Address address() const { return address_; }
  const HeldStream& owner() const { return owner_; }

  /// Takes no lock, as launches call it.
  bool usable_on(const StreamView& stream) const {
    return any_stream([&](const HeldStream& held) { return held.covers(stream); });
  }

  void hand_over(StreamView stream);
  void share_with(StreamView stream);
  /// The buffer is going. A free on a stream that is being captured would become part of the graph,
  /// so the graph takes the memory.
  void disown() noexcept;

 private:
  struct Sharer {
    HeldStream stream;
    const Sharer* older;
  };

  template <class Test>
  bool any_stream(Test test) const {
    if (test(owner_)) [[likely]]
      return true;
    for (const Sharer* it = newest_.load(std::memory_order_acquire); it != nullptr;
         it = it->older) {
      if (test(it->stream)) return true;
    }
    return false;
  }

  void admit(StreamView other, std::string_view heading) const;
  bool free_in_stream_order() const noexcept;

  const Context& context_;
  HeldStream owner_;
  cu::Address address_ = 0;
  std::size_t bytes_;
  Pool* pool_ = nullptr;
  bool outlives_buffer_ = false;
  std::mutex mutex_;  // for writers of the two below
  std::forward_list<Sharer> sharers_;
  std::atomic<const Sharer*> newest_{nullptr};
};

/// Whether `stream` may use memory of this context and allocation, either of which may be null.
inline bool may_use(const StreamView& stream, const Context* context,
                    const Allocation* allocation) {
  const Context* streams = Access::context(stream);
  return (context == streams || context == nullptr || context->shares_memory_with(*streams)) &&
         (allocation == nullptr || allocation->usable_on(stream));
}

/// The reason, where `may_use` is false.
[[gnu::cold]] Fault why_not_use(const StreamView& stream, const Context* context,
                                const Allocation* allocation);

/// The size of `count` elements, unless it overflows.
std::size_t allocation_size(std::size_t count, const Type& type);

}  // namespace kbuild::detail
