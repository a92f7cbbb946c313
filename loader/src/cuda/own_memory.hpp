#pragma once

// Where kbuild's own buffers lie. Asking the driver about a pointer takes several times as long,
// and a struct often holds half a dozen.

#include <array>
#include <atomic>
#include <cstdint>

#include "cuda/context.hpp"

namespace kbuild::detail {

class OwnMemory {
 public:
  static void remember(const Context& context, cu::Address address, std::size_t bytes);
  static void forget(const Context& context, cu::Address address) noexcept;

  /// The bytes from an address to the end of its buffer; 0 unless that is one of this context's.
  static std::uint64_t room_at(const Context& context, cu::Address address);
  /// The same, but only for an address that was asked about lately. It takes no lock, which between
  /// two launches would cost as much as all other checks.
  static std::uint64_t recent_room_at(const Context& context, cu::Address address) {
    const Block* block = hint_for(address).load(std::memory_order_acquire);
    return block != nullptr ? block->room_at(context, address) : 0;
  }

 private:
  /// It is reused and never freed, so an outdated hint is harmless.
  struct Block {
    std::atomic<cu::Address> begin;
    std::atomic<cu::Address> end;
    std::atomic<const Context*> context;  // after a reset, another's memory may have its address

    std::uint64_t room_at(const Context& wanted, cu::Address address) const {
      const cu::Address last = end;
      return context == &wanted && address >= begin && address < last ? last - address : 0;
    }
  };
  struct Blocks;

  static Blocks& blocks();
  static std::atomic<const Block*>& hint_for(cu::Address address) {
    constexpr int hint_bits = 12;
    static constinit std::array<std::atomic<const Block*>, 1 << hint_bits> hints{};
    return hints[address * 0x9e3779b97f4a7c15 >> (64 - hint_bits)];
  }
};

}  // namespace kbuild::detail
