#include "engine/scheduler.hpp"

namespace kbuild::tool {
namespace {

thread_local int current_depth = 0;

}  // namespace

Scheduler::Waiting::Waiting(Scheduler& scheduler) : scheduler_(scheduler) {
  const Lock lock(scheduler_.mutex_);
  ++scheduler_.waiting_;
  scheduler_.end_turn();
}

Scheduler::Waiting::~Waiting() {
  Lock lock(scheduler_.mutex_);
  --scheduler_.waiting_;
  ++scheduler_.returning_;
  do {
    scheduler_.has_turn_.wait(lock, [&] { return scheduler_.running_ < scheduler_.jobs_; });
  } while (!scheduler_.try_take_turn(lock));
  --scheduler_.returning_;
  scheduler_.offer_turn();
}

Scheduler::~Scheduler() {
  {
    const Lock lock(mutex_);
    stopping_ = true;
  }
  has_work_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

Scheduler::Loop* Scheduler::deepest_open() {
  Loop* best = nullptr;
  for (Loop* loop : loops_) {
    if (loop->started < loop->count && (best == nullptr || loop->depth > best->depth)) best = loop;
  }
  return best;
}

bool Scheduler::may_start_item() {
  return running_ < jobs_ && returning_ == 0 && waiting_ < most_waiting_ &&
         deepest_open() != nullptr;
}

bool Scheduler::try_take_turn(Lock& lock) {
  if (token_source_ && running_ > 0) {
    lock.unlock();
    const std::optional<char> token = token_source_->try_acquire();
    lock.lock();
    if (!token) return false;
    tokens_.push_back(*token);
  }
  const bool is_free = running_ < jobs_;
  if (is_free) ++running_;
  return_spare_tokens();
  return is_free;
}

void Scheduler::end_turn() {
  --running_;
  return_spare_tokens();
  offer_turn();
}

void Scheduler::return_spare_tokens() {
  for (; !tokens_.empty() && tokens_.size() >= running_; tokens_.pop_back())
    token_source_->release(tokens_.back());
}

// It wakes one thread, which calls it again.
void Scheduler::offer_turn() {
  if (returning_ > 0) return has_turn_.notify_one();
  if (!may_start_item()) return;
  if (idle_ > 0) return has_work_.notify_one();
  ++idle_;
  helpers_.emplace_back([this] { help(); });
}

void Scheduler::run_item(Loop& loop, Lock& lock) {
  const std::size_t index = loop.started++;
  offer_turn();
  lock.unlock();
  const int outer = std::exchange(current_depth, loop.depth + 1);
  loop.body(index);
  current_depth = outer;
  lock.lock();
  ++loop.finished;
}

void Scheduler::for_each(std::size_t count, llvm::function_ref<void(std::size_t)> body) {
  Loop loop{body, count, current_depth};
  Lock lock(mutex_);
  const auto position = loops_.insert(loops_.end(), &loop);
  while (loop.started < count) run_item(loop, lock);
  loops_.erase(position);
  if (loop.finished == count) return;
  loop.is_owner_asleep = true;
  end_turn();
  loop.owner_may_go_on.wait(lock, [&] { return !loop.is_owner_asleep; });
}

void Scheduler::help() {
  Lock lock(mutex_);
  for (;;) {
    has_work_.wait(lock, [&] { return stopping_ || may_start_item(); });
    if (stopping_) return;
    if (!try_take_turn(lock)) continue;
    Loop* loop = deepest_open();
    if (loop != nullptr) {
      --idle_;
      run_item(*loop, lock);
      ++idle_;
    }
    // The owner gets this very turn: every other may be held by a thread that waits for the owner.
    if (loop != nullptr && loop->finished == loop->count) {
      loop->is_owner_asleep = false;
      loop->owner_may_go_on.notify_one();
    } else {
      end_turn();
    }
  }
}

}  // namespace kbuild::tool
