// One card's queue and the threads that feed it. Each thread takes a batch through a slot from
// start to end, so one batch's copies overlap another's kernels. CUDA is called only on those
// threads, and on the service's, whose jobs alone arrive here with may_run_here.
#pragma once

#include "cpu/core/contract/latch.h"
#include "cpu/core/contract/workers.h"
#include "kernels/host/card_cache.h"
#include "kernels/host/layer_memory.h"

namespace hashgrove::gpu {

class CardQueue final : public Backend {
 public:
  // `others` takes the jobs that this card cannot do.
  CardQueue(const GpuInfo& device, const GpuOptions& options, Backend& others);
  ~CardQueue() override { stop(); }

  // Makes the first slot and takes the known-answer tests, on the calling thread.
  void open(StartCheckpoint proceed) noexcept;
  // Has that done again, without waiting for it, if a shortage stopped it a while ago.
  void reopen_if_due() noexcept;
  // Why the card is out of service.
  GpuProblem problem() const;

  void submit(Jobs jobs) noexcept override;
  void drop_cancelled() noexcept override;
  void stop() noexcept override;
  void clear_cache() noexcept override;
  BackendStats stats() const noexcept override;

  int number() const { return device_.number; }
  // Jobs waiting or running, for each multiprocessor.
  double load() const { return static_cast<double>(held_) / device_.multiprocessors; }

 private:
  template <class Body>
  GpuProblem attempt(const Body& body) const noexcept;
  void work(Lock& lock) noexcept;
  size_t full_batch();
  size_t jobs_to_take();
  bool batch_ready();
  bool may_fill() const;
  bool may_borrow_thread(Jobs jobs);
  void run_on_borrowed_thread(Lock& lock);
  void rouse_and_unlock(Lock& lock);
  void add_slot(Lock& lock, StartCheckpoint proceed);
  std::unique_ptr<Slot> take_slot();
  Clock::duration run_batch(Lock& lock, std::span<Job*> room);
  GpuProblem test_and_compute(Slot& slot, Jobs jobs);
  void deliver(Slot& slot, Jobs jobs);
  void count_mismatch();
  void fill_cache(Lock& lock);
  void leave_service(GpuProblem problem, Jobs failed);
  JobList take_waiting();

  const GpuInfo device_;
  const LaunchShape shape_;
  CardHealth& health_;
  void (*const on_lost_)(const char* reason) noexcept;
  Backend& others_;
  LayerMemory layer_memory_;
  CardCache cache_;
  std::atomic<bool> crowns_tested_[kSuiteCount] = {};
  std::atomic<const char*> shortage_{kGpuOutOfMemory.text};  // until it has a slot
  std::atomic<bool> stopped_{false};
  std::atomic<size_t> held_{0};
  Latch borrowed_;  // submitters' threads that are running a batch

  mutable std::mutex mutex_;
  JobQueue queue_;
  std::vector<std::unique_ptr<Slot>> free_slots_;
  size_t slots_ = 0;  // with those that are being made
  Backoff next_slot_;
  bool reopening_ = false;
  size_t running_ = 0;  // batches that the card has not finished
  size_t running_bulk_ = 0;
  size_t awaiting_idleness_ = 0;  // threads that will then fill the cache
  bool filling_ = false;
  Clock::time_point last_batch_;
  BackendStats stats_;
  Workers workers_;
};

}  // namespace hashgrove::gpu
