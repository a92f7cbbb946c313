#include "call/saved_memory.hpp"

#include "call/kernels.hpp"
#include "cuda/stream_state.hpp"

namespace kbuild::detail {
namespace {

std::uintptr_t address_of(BufferView<const std::byte> memory) {
  return reinterpret_cast<std::uintptr_t>(memory.native_handle());
}

}  // namespace

void SavedMemory::save(BufferView<std::byte> memory) { save({address_of(memory), memory.size()}); }

void SavedMemory::save_variables(const Kernel& kernel) {
  for (const AddressRange variable : variables_of(kernel, stream_)) save(variable);
}

void SavedMemory::restore() const {
  for (const auto& [address, saved] : copies_) copy(address, address_of(saved), saved.size());
}

void SavedMemory::save(AddressRange range) {
  const auto [address, size] = range;
  if (size == 0) return;
  copies_.emplace_back(address, Buffer<std::byte>(size, stream_));
  copy(address_of(copies_.back().second), address, size);
}

void SavedMemory::copy(std::uintptr_t to, std::uintptr_t from, std::size_t size) const {
  check(ContextScope(context_of(stream_))->cuMemcpyAsync(to, from, size, stream_.native_handle()),
        "restore a kernel's memory");
}

}  // namespace kbuild::detail
