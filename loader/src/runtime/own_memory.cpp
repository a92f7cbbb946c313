#include "runtime/own_memory.hpp"

#include <atomic>
#include <map>
#include <mutex>

namespace kbuild::detail {
namespace {

struct Block {
  std::size_t bytes;
  const Context* context;  // after a reset, another's memory may lie at the same address
};

struct Blocks {
  std::mutex mutex;
  std::map<cu::Address, Block, std::greater<>> by_address;
};

Blocks& blocks() {
  static Blocks& all = *new Blocks;
  return all;
}

/// Spares the lock in a program that has no buffer of ours.
std::atomic<bool> any_was_made{false};

}  // namespace

void remember_own_memory(const Context& context, cu::Address address, std::size_t bytes) {
  const std::lock_guard lock(blocks().mutex);
  blocks().by_address[address] = {bytes, &context};
  any_was_made.store(true, std::memory_order_relaxed);
}

void forget_own_memory(const Context& context, cu::Address address) noexcept {
  const std::lock_guard lock(blocks().mutex);
  const auto found = blocks().by_address.find(address);
  if (found != blocks().by_address.end() && found->second.context == &context)
    blocks().by_address.erase(found);
}

std::optional<std::uint64_t> room_in_own_memory(const Context& context, cu::Address address) {
  if (!any_was_made.load(std::memory_order_relaxed)) return std::nullopt;
  Blocks& all = blocks();
  const std::lock_guard lock(all.mutex);
  const auto below = all.by_address.lower_bound(address);
  if (below == all.by_address.end() || below->second.context != &context ||
      address - below->first >= below->second.bytes) {
    return std::nullopt;
  }
  return below->first + below->second.bytes - address;
}

}  // namespace kbuild::detail
