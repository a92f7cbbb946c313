#pragma once

#include "call/arguments.hpp"

namespace kbuild::detail {

/// Copies of device memory that a kernel changes, so that each of its runs starts alike.
class SavedMemory {
 public:
  explicit SavedMemory(StreamView stream) : stream_(stream) {}

  void save(BufferView<std::byte> memory);
  void save_variables(const Kernel& kernel);
  bool is_empty() const { return copies_.empty(); }
  /// It only queues copies, so a graph can hold it.
  void restore() const;

 private:
  void save(AddressRange range);
  void copy(std::uintptr_t to, std::uintptr_t from, std::size_t size) const;

  StreamView stream_;
  std::vector<std::pair<std::uintptr_t, Buffer<std::byte>>> copies_;
};

}  // namespace kbuild::detail
