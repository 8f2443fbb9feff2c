// Waiting for jobs on a thread that may block.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "cpu/core/contract/job.h"
#include "cpu/core/contract/threads.h"

namespace hashgrove {

// Counts what is outstanding. Unlike std::latch, it may be destroyed as soon as a wait returns.
class Latch {
 public:
  explicit Latch(size_t count = 0) : count_(count) {}

  void add(size_t count) { count_ += count; }

  void count_down(size_t count = 1) noexcept {
    const std::lock_guard lock(mutex_);
    if ((count_ -= count) <= awaited_) reached_.notify_one();
  }

  // The completion function of a job whose owner is a latch.
  template <class AnyJob>
  static void count_down_owner(AnyJob& job) noexcept {
    static_cast<Latch*>(job.owner)->count_down();
  }

  // For one waiter at a time.
  void wait(size_t at_most = 0, Clock::duration spin = {}) noexcept {
    const auto reached = [&] { return count_ <= at_most; };
    if (spin != Clock::duration{}) spin_until(spin, reached);
    std::unique_lock lock(mutex_);
    awaited_ = at_most;
    reached_.wait(lock, reached);
  }

  // The same, but false if the time ran out first.
  bool wait_for(Clock::duration time, size_t at_most, Clock::duration spin) noexcept {
    const auto reached = [&] { return count_ <= at_most; };
    if (spin != Clock::duration{}) spin_until(spin, reached);
    std::unique_lock lock(mutex_);
    awaited_ = at_most;
    return reached_.wait_for(lock, time, reached);
  }

  size_t count() const { return count_; }

 private:
  std::mutex mutex_;
  std::condition_variable reached_;
  std::atomic<size_t> count_;
  size_t awaited_ = 0;
};

// Hands one job straight to a back end through `submit`, and waits for it.
template <class Submit>
Status run_and_wait(Job& job, const Submit& submit) {
  Latch latch(1);
  job.owner = &latch;
  job.on_done = Latch::count_down_owner;
  Job* const one[] = {&job};
  submit(Jobs(one));
  latch.wait();
  job.owner = nullptr;
  return job.status;
}

}  // namespace hashgrove
