#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <future>
#include <memory>
#include <mutex>
#include <vector>

namespace kbuild::tool::remote {

/// Gathers the items that several threads bring at about the same time, for one call.
template <class Item>
class Batcher {
 public:
  /// The first thread to come waits for others, for `patience` or until the weights reach `limit`,
  /// and then calls its `send` with all the items. Each thread returns or throws as that does.
  template <class Send>
  void submit(Item& item, std::uint64_t weight, std::uint64_t limit,
              std::chrono::nanoseconds patience, Send send) {
    std::unique_lock lock(mutex_);
    if (open_ && open_->weight + weight > limit) close();
    const bool is_first = !open_;
    if (is_first) open_ = std::make_shared<Batch>();
    const std::shared_ptr<Batch> batch = open_;
    batch->items.push_back(&item);
    batch->weight += weight;
    if (is_first && !closed_.wait_for(lock, patience, [&] { return open_ != batch; })) close();
    const std::shared_future<void> outcome = batch->outcome;
    lock.unlock();
    if (is_first) {
      try {
        send(batch->items);
        batch->sent.set_value();
      } catch (...) {
        batch->sent.set_exception(std::current_exception());
      }
    }
    outcome.get();
  }

 private:
  struct Batch {
    std::vector<Item*> items;
    std::uint64_t weight = 0;
    std::promise<void> sent;
    std::shared_future<void> outcome = sent.get_future();
  };

  void close() {
    open_.reset();
    closed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable closed_;
  std::shared_ptr<Batch> open_;
};

}  // namespace kbuild::tool::remote
