#include "engine/memory_budget.hpp"

#include <algorithm>

#include "engine/shared_slots.hpp"

namespace kbuild::tool {

MemoryBudget::Claim::Claim(MemoryBudget& budget, std::uint64_t bytes)
    : budget_(budget), bytes_(std::min(bytes, budget.total_)) {
  std::unique_lock lock(budget_.mutex_);
  const std::uint64_t ticket = budget_.tickets_++;
  budget_.changed_.wait(lock, [&] { return budget_.served_ == ticket && bytes_ <= budget_.free_; });
  ++budget_.served_;
  budget_.free_ -= bytes_;
  budget_.changed_.notify_all();
  lock.unlock();
  if (!budget_.slots_.empty())
    shared_part_ = claim_shared_memory(budget_.slots_, bytes_, budget_.total_);
}

MemoryBudget::Claim::~Claim() {
  const std::lock_guard lock(budget_.mutex_);
  budget_.free_ += bytes_;
  budget_.changed_.notify_all();
}

}  // namespace kbuild::tool
