#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>

#include "support/files.hpp"

namespace kbuild::tool {

/// The memory that a build's compilers may use together.
class MemoryBudget {
 public:
  /// Holds a part of the budget while it lives. Claims are met in their order, so small ones never
  /// starve a large one. One for the whole budget, or more, waits until it is alone.
  class Claim {
   public:
    Claim(MemoryBudget& budget, std::uint64_t bytes);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

   private:
    MemoryBudget& budget_;
    std::uint64_t bytes_;
    Descriptor shared_part_;
  };

  /// With `slots`, other processes draw on it too, through that file; see shared_slots.hpp.
  explicit MemoryBudget(std::uint64_t total, std::string slots = "")
      : total_(total), free_(total), slots_(std::move(slots)) {}

  std::uint64_t total() const { return total_; }

 private:
  std::uint64_t total_, free_;
  std::string slots_;
  std::uint64_t tickets_ = 0, served_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace kbuild::tool
