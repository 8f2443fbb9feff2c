// One card's queue and the threads that feed it. Each thread takes a batch through a slot from
// start to end, so one batch's copies overlap another's kernels.
#pragma once

#include <condition_variable>

#include "cpu/core/contract/job_queue.h"
#include "cpu/core/contract/workers.h"
#include "kernels/host/card_cache.h"

namespace hashgrove::gpu {

class CardQueue final : public Backend {
 public:
  // Makes the card the calling thread's current device.
  CardQueue(const GpuInfo& device, LaunchShape shape, size_t cache_bytes);
  ~CardQueue() override { stop(); }

  void submit(Jobs jobs) noexcept override;
  void stop() noexcept override;
  void clear_cache() noexcept override;
  BackendStats stats() const noexcept override;

  // Jobs waiting or running, for each multiprocessor.
  double load() const { return static_cast<double>(held_) / device_.multiprocessors; }

 private:
  void work() noexcept;
  size_t full_batch();
  bool batch_ready();
  bool may_fill() const;
  bool may_borrow_thread(Jobs jobs);
  void run_on_borrowed_thread(Lock& lock);
  void add_slot(Lock& lock);
  Clock::duration run_batch(Lock& lock, std::span<Job*> room);
  void fill_cache(Lock& lock);
  void unlock_and_rouse(Lock& lock);
  void linger(Lock& lock, Clock::duration limit);
  void execute(Slot& slot, Jobs jobs);

  const GpuInfo device_;
  const LaunchShape shape_;
  CardCache cache_;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  JobQueue queue_;
  std::vector<std::unique_ptr<Slot>> free_slots_;
  size_t slots_ = 1;
  size_t max_slots_;
  size_t running_ = 0;            // batches that the card has not finished
  size_t lingering_ = 0;          // spinning threads, less the calls that are out for them
  size_t borrowed_ = 0;           // submitters' threads that are running a batch
  size_t awaiting_idleness_ = 0;  // threads that will then fill the cache
  bool filling_ = false;
  bool stopping_ = false;
  Clock::time_point last_batch_;
  BackendStats stats_;
  std::atomic<size_t> calls_{0};
  std::atomic<size_t> held_{0};
  std::vector<Thread> threads_;
};

}  // namespace hashgrove::gpu
