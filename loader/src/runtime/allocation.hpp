#pragma once

#include <atomic>
#include <forward_list>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/stream_state.hpp"

namespace kbuild::detail {

/// A block of device memory, and the streams that may use it.
struct Allocation : std::enable_shared_from_this<Allocation> {
 public:
  Allocation(std::size_t bytes, StreamView stream);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  cu::Address address() const { return address_; }
  const StreamView& stream() const { return owner_.view; }

  /// Takes no lock, as launches call it.
  bool usable_on(CUstream_st* stream) const {
    if (stream == owner_.view.native_handle()) return true;
    for (const Sharer* it = newest_.load(std::memory_order_acquire); it != nullptr;
         it = it->older) {
      if (it->stream.view.native_handle() == stream) return true;
    }
    return false;
  }

  template <class Visit>
  void for_each_stream(Visit visit) const {
    visit(stream());
    for (const Sharer* it = newest_.load(std::memory_order_acquire); it != nullptr;
         it = it->older) {
      visit(it->stream.view);
    }
  }

  void hand_over(StreamView stream);
  void share_with(StreamView stream);

 private:
  struct Sharer {
    HeldStream stream;
    const Sharer* older;
  };

  void admit(StreamView other, std::string_view heading) const;
  void release(const Driver& api) const;

  HeldStream owner_;
  cu::Address address_ = 0;
  bool stream_ordered_;
  std::mutex mutex_;  // for writers of the two below
  std::forward_list<Sharer> sharers_;
  std::atomic<const Sharer*> newest_{nullptr};
};

/// Why `stream` may not use memory of this context and allocation, either of which may be null.
std::optional<Fault> ownership_fault(const Context* context, const Allocation* allocation,
                                     const StreamView& stream);

/// The size of `count` elements, unless it overflows.
std::size_t allocation_size(std::size_t count, const Type& type);

}  // namespace kbuild::detail
