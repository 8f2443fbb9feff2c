// Threads that take whole jobs when any are waiting, and otherwise help with a running job's tasks.
// They start on first need and sleep when idle.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

#include "cpu/core/contract/threads.h"

namespace hashgrove::cpu {

class ThreadPool {
 public:
  // At most `threads` compute at once, callers included. A `considerate` pool helps only on
  // processors that the machine has idle. `drain` runs jobs until none are left.
  ThreadPool(unsigned threads, bool considerate, std::function<void()> drain);
  ~ThreadPool() { stop(); }

  unsigned threads() const { return threads_; }

  // Runs task(0) to task(count - 1), handed out one at a time. The task must not throw.
  template <class Task>
  void parallel_for(size_t count, const Task& task, size_t most_helpers = SIZE_MAX) noexcept {
    Loop loop{count, &task,
              [](const void* body, size_t i) { (*static_cast<const Task*>(body))(i); }};
    run(loop, std::min(most_helpers, count - 1));
  }

  // Has up to `count` more threads call `drain`. False if there is no thread to do it.
  bool request_drain(size_t count) noexcept;

  // Counts the calling thread among those that compute, if there is room. leave() undoes that.
  bool try_enter() noexcept;
  void leave() noexcept { --busy_; }

  void stop() noexcept;

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Loop {
    size_t count;
    const void* body;
    void (*call)(const void*, size_t);
    std::atomic<size_t> next{0};
    std::atomic<unsigned> helpers{0};
    unsigned vacancies = 0;
    Loop* older = nullptr;
  };

  void run(Loop& loop, size_t most_helpers) noexcept;
  unsigned helpers_available();
  void rouse(unsigned count);
  void work() noexcept;
  Loop* loop_to_help() const;
  void help(Lock& lock, Loop& loop);

  const unsigned threads_;
  const bool considerate_;
  const std::function<void()> drain_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable helper_left_;
  std::vector<Thread> workers_;
  Loop* loops_ = nullptr;
  unsigned sleeping_ = 0;
  unsigned lingering_ = 0;
  unsigned draining_ = 0;
  bool stopping_ = false;
  unsigned spare_cpus_ = 0;
  Clock::time_point spare_cpus_expiry_;
  std::atomic<unsigned> drain_requests_{0};
  std::atomic<unsigned> busy_{0};
  std::atomic<uint64_t> announcements_{0};
};

}  // namespace hashgrove::cpu
