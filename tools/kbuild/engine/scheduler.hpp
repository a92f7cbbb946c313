#pragma once

#include <llvm/ADT/STLExtras.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <numeric>
#include <thread>
#include <vector>

#include "engine/jobserver.hpp"

namespace kbuild::tool {

/// Runs loops, and the loops inside them. A thread works only while it has one of `jobs` turns, and
/// gives that up while it waits. Inner loops go first, so few sources are in memory at once and the
/// last one still uses every core. LLVM 14's thread pool cannot be waited on from its own tasks.
class Scheduler {
 public:
  /// While this lives, the thread waits for another machine, and another item has its turn.
  class Waiting {
   public:
    explicit Waiting(Scheduler& scheduler);
    Waiting(const Waiting&) = delete;
    Waiting& operator=(const Waiting&) = delete;
    ~Waiting();

   private:
    Scheduler& scheduler_;
  };

  /// The calling thread has the first turn. No new thread sets to work while `most_waiting` wait.
  Scheduler(unsigned jobs, std::unique_ptr<TokenSource> tokens, unsigned most_waiting = 1)
      : jobs_(jobs), most_waiting_(most_waiting), token_source_(std::move(tokens)) {}
  ~Scheduler();

  unsigned jobs() const { return jobs_; }

  /// Items start in order.
  void for_each(std::size_t count, llvm::function_ref<void(std::size_t)> body);

  /// Gives every item's value, or the error of the first that failed. With `weight`, the heaviest
  /// start first, so that none is left to run alone at the end.
  template <class T>
  Expected<std::vector<T>> map(std::size_t count, llvm::function_ref<Expected<T>(std::size_t)> body,
                               llvm::function_ref<double(std::size_t)> weight = nullptr) {
    std::vector<std::size_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    if (weight) llvm::stable_sort(order, [&](auto a, auto b) { return weight(a) > weight(b); });
    std::vector<std::optional<Expected<T>>> results(count);
    for_each(count, [&](std::size_t i) { results[order[i]].emplace(body(order[i])); });
    std::vector<T> values;
    values.reserve(count);
    llvm::Error first = llvm::Error::success();
    for (std::optional<Expected<T>>& result : results) {
      if (*result) values.push_back(std::move(**result));
      llvm::Error error = result->takeError();
      if (!first) std::swap(first, error);
      llvm::consumeError(std::move(error));
    }
    KBUILD_CHECK(std::move(first));
    return values;
  }

 private:
  struct Loop {
    llvm::function_ref<void(std::size_t)> body;
    std::size_t count;
    int depth;
    std::size_t started = 0;
    std::size_t finished = 0;
    bool is_owner_asleep = false;
    std::condition_variable owner_may_go_on;
  };
  using Lock = std::unique_lock<std::mutex>;

  Loop* deepest_open();
  bool may_start_item();
  bool try_take_turn(Lock& lock);
  void end_turn();
  void return_spare_tokens();
  void offer_turn();
  void run_item(Loop& loop, Lock& lock);
  void help();

  unsigned jobs_;
  unsigned most_waiting_;
  std::unique_ptr<TokenSource> token_source_;  // may be null
  std::mutex mutex_;
  std::condition_variable has_work_, has_turn_;
  std::list<Loop*> loops_;
  std::vector<char> tokens_;  // one for each turn but the first
  unsigned running_ = 1;      // threads with a turn
  unsigned waiting_ = 0;
  unsigned returning_ = 0;  // from waiting; they go before any new item
  unsigned idle_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> helpers_;
};

}  // namespace kbuild::tool
