#pragma once

#include <llvm/ADT/STLExtras.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <numeric>
#include <thread>
#include <vector>

#include "support/jobserver.hpp"

namespace kbuild::tool {

/// Runs loops, and the loops inside them, on at most `jobs` threads. Inner loops go first, so few
/// sources are in memory at once and the last one still uses every core. LLVM 14's thread pool
/// cannot be waited on from one of its own tasks.
class Scheduler {
 public:
  Scheduler(unsigned jobs, std::optional<Jobserver> jobserver);
  ~Scheduler();

  unsigned jobs() const { return static_cast<unsigned>(helpers_.size()) + 1; }

  /// Items start in order.
  void for_each(std::size_t count, llvm::function_ref<void(std::size_t)> body);

  /// Gives every item's value, or the error of the first that failed.
  template <class T>
  Expected<std::vector<T>> map(std::size_t count,
                               llvm::function_ref<Expected<T>(std::size_t)> body) {
    std::vector<T> values(count);
    std::vector<std::optional<std::string>> errors(count);
    for_each(count, [&](std::size_t i) {
      if (auto value = body(i)) {
        values[i] = std::move(*value);
      } else {
        errors[i] = toString(value.takeError());
      }
    });
    for (const auto& error : errors) {
      if (error) return failure(*error);
    }
    return values;
  }

  /// The same, but the heaviest start first, so that none is left to run alone at the end.
  template <class T>
  Expected<std::vector<T>> map_heaviest_first(std::size_t count,
                                              llvm::function_ref<double(std::size_t)> weight,
                                              llvm::function_ref<Expected<T>(std::size_t)> body) {
    std::vector<std::size_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    llvm::stable_sort(order, [&](std::size_t a, std::size_t b) { return weight(a) > weight(b); });
    std::vector<T> started =
        KBUILD_TRY(map<T>(count, [&](std::size_t i) { return body(order[i]); }));
    std::vector<T> values(count);
    for (std::size_t i = 0; i < count; ++i) values[order[i]] = std::move(started[i]);
    return values;
  }

 private:
  struct Loop {
    llvm::function_ref<void(std::size_t)> body;
    std::size_t count;
    int depth;
    std::size_t started = 0;
    std::size_t finished = 0;
  };

  Loop* deepest_open(int least_depth);
  void run_item(Loop& loop, std::unique_lock<std::mutex>& lock);
  void help();

  std::optional<Jobserver> jobserver_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Loop*> loops_;
  bool stopping_ = false;
  std::vector<std::thread> helpers_;
};

}  // namespace kbuild::tool
