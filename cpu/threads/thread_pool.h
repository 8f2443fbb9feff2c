// Threads that take whole jobs when any are waiting, and otherwise help with a running job's tasks.
#pragma once

#include "cpu/core/contract/workers.h"
#include "cpu/threads/machine.h"

namespace hashgrove::cpu {

class ThreadPool {
 public:
  // At most `threads` compute at once, callers included. A `considerate` pool helps only on
  // processors that the machine has idle. `drain` runs jobs until none are left.
  ThreadPool(unsigned threads, bool considerate, std::function<void()> drain);
  ~ThreadPool() { stop(); }

  unsigned threads() const { return threads_; }

  // Runs task(0) to task(count - 1), handed out one at a time. The task must not throw.
  // The calling thread takes part, and does them all if no other can.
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
  void work(Lock& lock) noexcept;
  Loop* loop_to_help() const;
  void help(Lock& lock, Loop& loop);

  const unsigned threads_;
  const std::optional<LoadGauge> load_;  // if considerate
  const std::function<void()> drain_;

  std::mutex mutex_;
  std::condition_variable helper_left_;
  Workers workers_;
  Loop* loops_ = nullptr;
  unsigned spare_cpus_ = 0;
  Clock::time_point spare_cpus_expiry_;
  std::atomic<unsigned> drain_requests_{0};
  std::atomic<unsigned> busy_{0};
};

}  // namespace hashgrove::cpu
