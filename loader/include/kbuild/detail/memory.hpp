#pragma once

// The untyped side of buffers, so that their templates hold no logic.

#include <cstddef>
#include <cstdint>

#include "kbuild/stream.hpp"
#include "kbuild/types.hpp"

namespace kbuild::detail {

/// A run of device memory. Offsets and counts are in elements.
struct KBUILD_API Memory {
  std::uintptr_t address = 0;
  std::size_t count = 0;
  const Context* context = nullptr;       // null when empty by default, or moved from
  Allocation* allocation = nullptr;       // null for someone else's memory
  CUstream_st* foreign_stream = nullptr;  // where someone else's memory is copied
  std::uint64_t foreign_thread = 0;       // whose that is, if it is cudaStreamPerThread
  bool moved_from = false;

  static Memory foreign(const void* pointer, std::size_t count, const Type& type,
                        StreamView stream);

  StreamView stream() const;
  Memory slice(std::size_t offset, std::size_t length, std::size_t element_size) const;
  Memory reinterpret(const Type& from, const Type& to) const;
  void zero(std::size_t element_size) const;
  void copy_from(const Memory& source, std::size_t element_size) const;
  /// With `pinned`, which owns the host memory, the copy is left running.
  void upload(const void* host, std::size_t element_size, const Owner* pinned) const;
  void download(void* host, std::size_t element_size, const Owner* pinned) const;
};

/// Owns a `Memory`.
class KBUILD_API Storage {
 public:
  Storage() = default;
  Storage(std::size_t count, const Type& type, StreamView stream);
  Storage(Storage&& other) noexcept;
  Storage& operator=(Storage&& other) noexcept;
  ~Storage();

  const Memory& memory() const noexcept { return memory_; }
  void hand_over(StreamView stream);
  void share_with(StreamView stream) const;

 private:
  Memory memory_;
  Owner owner_;
};

/// Owns zeroed, page-locked host memory.
class KBUILD_API PinnedStorage {
 public:
  PinnedStorage() = default;
  PinnedStorage(std::size_t count, const Type& type, Device device);
  PinnedStorage(PinnedStorage&& other) noexcept;
  PinnedStorage& operator=(PinnedStorage&& other) noexcept;
  ~PinnedStorage() = default;

  void* data() const noexcept { return data_; }
  std::size_t count() const noexcept { return count_; }
  const Owner* owner() const noexcept { return &owner_; }

 private:
  void* data_ = nullptr;
  std::size_t count_ = 0;
  Owner owner_;
};

}  // namespace kbuild::detail
