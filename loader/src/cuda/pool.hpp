#pragma once

#include <mutex>
#include <vector>

#include "cuda/context.hpp"

namespace kbuild::detail {

/// Where a device's buffers come from. The driver's default pool gives freed memory back at every
/// wait, which makes the next allocation slow, and its settings belong to the whole process. This
/// one is ours, and keeps up to an eighth of the device's memory spare. The driver takes that back
/// by itself when other code in the process runs out.
///
/// Pools are never destroyed, and survive a reset. A context of the device must be current.
class Pool {
 public:
  explicit Pool(const Context& context);

  static Pool& of(const Context& context);
  /// Null until the device's first buffer.
  static Pool* find(const Context& context);

  cu::Status allocate(cu::Address& address, std::size_t bytes, CUstream_st* stream);
  /// After a block was freed.
  void forget(std::size_t bytes) noexcept;
  /// A block outlives its context, and then has to be freed from the next one. This alone needs no
  /// current context.
  void abandon(cu::Address address, std::size_t bytes);

  std::size_t spare_bytes() const;
  void release_spare(const ContextScope& cuda);

 private:
  void free_abandoned();
  void follow_use();

  const Driver& api_;
  CUmemPoolHandle_st* handle_ = nullptr;
  std::size_t most_spare_ = 0;
  std::mutex mutex_;  // for those below
  std::size_t used_ = 0;
  std::uint64_t threshold_ = 0;
  std::vector<cu::Address> abandoned_;
};

}  // namespace kbuild::detail
