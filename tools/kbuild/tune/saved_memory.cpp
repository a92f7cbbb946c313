#include "tune/saved_memory.hpp"

namespace kbuild::tool {
namespace {

std::uintptr_t address_of(BufferView<const std::byte> memory) {
  return reinterpret_cast<std::uintptr_t>(memory.native_handle());
}

}  // namespace

void SavedMemory::save(BufferView<std::byte> memory) { save(address_of(memory), memory.size()); }

void SavedMemory::save_variables(const Kernel& kernel) {
  const detail::Binding& binding = detail::state_of(kernel).bind(*detail::Access::context(stream_));
  for (const artifacts::Variable& variable : binding.image.variables)
    save(binding.address_of(variable), variable.size);
}

void SavedMemory::restore() const {
  for (const auto& [address, saved] : copies_) copy(address, address_of(saved), saved.size());
}

void SavedMemory::save(std::uintptr_t address, std::size_t size) {
  if (size == 0) return;
  copies_.emplace_back(address, Buffer<std::byte>(size, stream_));
  copy(address_of(copies_.back().second), address, size);
}

void SavedMemory::copy(std::uintptr_t to, std::uintptr_t from, std::size_t size) const {
  detail::check(detail::ContextScope(*detail::Access::context(stream_))
                    ->cuMemcpyAsync(to, from, size, stream_.native_handle()),
                "restore a kernel's memory");
}

}  // namespace kbuild::tool
