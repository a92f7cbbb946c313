#include "cuda/own_memory.hpp"

#include <list>
#include <map>
#include <mutex>

namespace kbuild::detail {
namespace {

/// Spares the lock in a program that has no buffer of ours.
std::atomic<bool> any_was_made{false};

}  // namespace

struct OwnMemory::Blocks {
  std::mutex mutex;
  std::list<Block> used, spare;
  std::map<cu::Address, std::list<Block>::iterator, std::greater<>> by_address;
};

OwnMemory::Blocks& OwnMemory::blocks() {
  static Blocks& all = *new Blocks;
  return all;
}

void OwnMemory::remember(const Context& context, cu::Address address, std::size_t bytes) {
  Blocks& all = blocks();
  const std::lock_guard lock(all.mutex);
  if (all.spare.empty()) all.spare.emplace_back();
  const auto [entry, is_new] = all.by_address.try_emplace(address, all.spare.begin());
  if (is_new) all.used.splice(all.used.end(), all.spare, entry->second);
  entry->second->context = &context;
  entry->second->begin = address;
  entry->second->end = address + bytes;
  any_was_made.store(true, std::memory_order_relaxed);
}

void OwnMemory::forget(const Context& context, cu::Address address) noexcept {
  Blocks& all = blocks();
  const std::lock_guard lock(all.mutex);
  const auto found = all.by_address.find(address);
  if (found == all.by_address.end() || found->second->context != &context) return;
  found->second->end = 0;
  all.spare.splice(all.spare.end(), all.used, found->second);
  all.by_address.erase(found);
}

std::uint64_t OwnMemory::room_at(const Context& context, cu::Address address) {
  if (!any_was_made.load(std::memory_order_relaxed)) return 0;
  if (const std::uint64_t room = recent_room_at(context, address)) return room;
  Blocks& all = blocks();
  const std::lock_guard lock(all.mutex);
  const auto below = all.by_address.lower_bound(address);
  const std::uint64_t room =
      below != all.by_address.end() ? below->second->room_at(context, address) : 0;
  if (room != 0) hint_for(address).store(&*below->second, std::memory_order_release);
  return room;
}

}  // namespace kbuild::detail
