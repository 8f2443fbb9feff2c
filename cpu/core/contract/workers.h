// A back end's threads. They start on need, sleep while there is none, and then retire, so that an
// idle process has none. Their owner must cope with having none at all.
#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "cpu/core/contract/threads.h"

namespace hashgrove {

using Lock = std::unique_lock<std::mutex>;

// The owner's mutex guards this too, and is held in every call.
class Workers {
 public:
  static constexpr std::chrono::seconds kRetireAfter{1};

  // `work` is a thread's life, and starts and ends with the lock held. It does what there is to do
  // and calls idle(), for as long as that returns true.
  Workers(const char* name, unsigned most, std::mutex& mutex, std::function<void(Lock&)> work)
      : name_(name), most_(most), mutex_(mutex), work_(std::move(work)) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  unsigned count() const { return count_; }
  unsigned spinning() const { return spinning_; }
  bool stopping() const { return stopping_; }

  // Sets up to `wanted` more threads to work: spinning ones first, then sleeping ones, then new
  // ones. False if there is no thread at all.
  bool rouse(unsigned wanted = 1) noexcept {
    if (stopping_) return false;
    const unsigned spinners = std::min(wanted, spinning_);
    spinning_ -= spinners;
    if (spinners != 0) spinner_calls_ += spinners;
    const unsigned sleepers = std::min(wanted - spinners, sleeping_);
    sleeping_ -= sleepers;
    sleeper_calls_ += sleepers;
    if (sleepers > 1 && sleeping_ == 0) {
      called_.notify_all();
    } else {
      for (unsigned i = 0; i < sleepers; ++i) called_.notify_one();
    }
    for (unsigned roused = spinners + sleepers; roused < wanted && start(); ++roused) {
    }
    return count_ != 0;
  }

  // Spins, and then sleeps, until this thread is roused. False if that did not happen in time, and
  // after stop().
  bool idle(Lock& lock, Clock::duration spin = {}, Clock::duration sleep = kRetireAfter) noexcept {
    if (spin > Clock::duration{} && !stopping_ && spin_for_call(lock, spin)) return !stopping_;
    ++sleeping_;
    called_.wait_for(lock, sleep, [this] { return sleeper_calls_ != 0 || stopping_; });
    const bool called = sleeper_calls_ != 0;
    --(called ? sleeper_calls_ : sleeping_);
    return called && !stopping_;
  }

  // Returns, with the lock released, once every thread has ended.
  void stop(Lock& lock) noexcept {
    stopping_ = true;
    called_.notify_all();
    called_.wait(lock, [this] { return count_ == 0; });
    release_and_join(lock, std::nullopt);
  }

 private:
  bool start() {
    constexpr std::chrono::milliseconds kRetryAfter{100};
    if (count_ == most_ || Clock::now() < retry_at_) return false;
    if (!try_start_thread(live, this)) {
      retry_at_ = Clock::now() + kRetryAfter;
      return false;
    }
    ++count_;
    return true;
  }

  static void* live(void* argument) {
    auto& self = *static_cast<Workers*>(argument);
    pthread_setname_np(pthread_self(), self.name_);
    Lock lock(self.mutex_);
    self.work_(lock);
    if (--self.count_ == 0) self.called_.notify_all();
    self.release_and_join(lock, pthread_self());
    return nullptr;
  }

  // Each thread that ends joins the one before it, and stop() joins the last.
  void release_and_join(Lock& lock, std::optional<pthread_t> successor) {
    const std::optional<pthread_t> ended = std::exchange(last_ended_, successor);
    lock.unlock();
    if (ended) pthread_join(*ended, nullptr);
  }

  bool spin_for_call(Lock& lock, Clock::duration limit) {
    const auto take_call = [this] {
      unsigned calls = spinner_calls_;
      return calls != 0 && spinner_calls_.compare_exchange_strong(calls, calls - 1);
    };
    ++spinning_;
    lock.unlock();
    const bool called = spin_until(limit, take_call);
    // The caller still holds the lock, and sleeping on it would undo the gain.
    if (!spin_until(limit, [&] { return lock.try_lock(); })) lock.lock();
    if (called) return true;
    // With no uncalled spinner left, one of the calls that are out is this thread's.
    const bool called_late = spinning_ == 0;
    called_late ? --spinner_calls_ : --spinning_;
    return called_late;
  }

  const char* const name_;
  const unsigned most_;
  std::mutex& mutex_;
  const std::function<void(Lock&)> work_;
  std::condition_variable called_;
  unsigned count_ = 0;
  // A call moves a thread from the first count of a pair to the second, until it answers.
  unsigned sleeping_ = 0;
  unsigned sleeper_calls_ = 0;
  unsigned spinning_ = 0;
  std::atomic<unsigned> spinner_calls_{0};
  bool stopping_ = false;
  Clock::time_point retry_at_;
  std::optional<pthread_t> last_ended_;
};

}  // namespace hashgrove
