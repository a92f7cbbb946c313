#include "support/scheduler.hpp"

namespace kbuild::tool {
namespace {

thread_local int current_depth = 0;

}  // namespace

Scheduler::Scheduler(unsigned jobs, std::optional<Jobserver> jobserver)
    : jobserver_(std::move(jobserver)) {
  for (unsigned i = 1; i < jobs; ++i) helpers_.emplace_back([this] { help(); });
}

Scheduler::~Scheduler() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

Scheduler::Loop* Scheduler::deepest_open(int least_depth) {
  Loop* best = nullptr;
  for (Loop* loop : loops_) {
    if (loop->started == loop->count || loop->depth < least_depth) continue;
    if (best == nullptr || loop->depth > best->depth) best = loop;
  }
  return best;
}

void Scheduler::run_item(Loop& loop, std::unique_lock<std::mutex>& lock) {
  const std::size_t index = loop.started++;
  lock.unlock();
  const int outer = std::exchange(current_depth, loop.depth + 1);
  loop.body(index);
  current_depth = outer;
  lock.lock();
  if (++loop.finished == loop.count) changed_.notify_all();
}

void Scheduler::for_each(std::size_t count, llvm::function_ref<void(std::size_t)> body) {
  Loop loop{body, count, current_depth};
  std::unique_lock lock(mutex_);
  const auto position = loops_.insert(loops_.end(), &loop);
  if (count > 1) changed_.notify_all();
  while (loop.finished < count) {
    // While others finish its items, the caller helps, but with nothing that is further out.
    Loop* next = loop.started < count ? &loop : deepest_open(loop.depth);
    if (next != nullptr) {
      run_item(*next, lock);
    } else {
      changed_.wait(lock);
    }
  }
  loops_.erase(position);
}

void Scheduler::help() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return stopping_ || deepest_open(0) != nullptr; });
    if (stopping_) return;
    // The calling thread runs on the token that started the tool; each helper needs its own.
    std::optional<char> token;
    if (jobserver_) {
      lock.unlock();
      token = jobserver_->try_acquire();
      lock.lock();
      if (!token) continue;
    }
    if (Loop* loop = deepest_open(0)) run_item(*loop, lock);
    if (token) jobserver_->release(*token);
  }
}

}  // namespace kbuild::tool
