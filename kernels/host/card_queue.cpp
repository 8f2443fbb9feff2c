#include "kernels/host/card_queue.h"

#include "kernels/host/host_copy.h"

namespace hashgrove::gpu {
namespace {

using namespace std::chrono_literals;

// Verification is bound by copying signatures, which takes this many threads.
constexpr size_t kMaxSlots = 16;
// This many batches hide each other's serial steps.
// Further jobs gather. Only verifications, which fill little of the card, go on in half batches.
constexpr size_t kEagerBatches = 4;
// A caller that signs in a loop comes back sooner than a sleeping thread wakes. One thread waits
// for it, or one for each piece of a urgent batch.
constexpr auto kLinger = 100us;
constexpr auto kUrgentLinger = 400us;
constexpr auto kIdleBeforeFilling = 2ms;
constexpr size_t kMostLentJobs = 2;  // a checked job's replicas

// Such a job does not wait to join a larger batch.
bool is_awaited(const Job& job) { return job.priority == Priority::urgent || job.may_run_here; }

Status collect(Slot& slot, size_t index, Job& job) {
  const Params& params = *job.params;
  const uint32_t* root = slot.result(index).root;
  if (job.operation == Operation::keygen) {
    std::memcpy(job.input.pk_root, root, params.n);
    return Status::ok;
  }
  const bool matches = std::memcmp(root, job.input.pk_root, params.n) == 0;
  if (job.operation == Operation::verify) return matches ? Status::ok : Status::bad_signature;
  if (!matches) {
    wipe(slot.body(params, index), params.body_bytes());
    return Status::key_mismatch;
  }
  copy_fetching(job.body, slot.body(params, index), params.body_bytes(),
                slot.body(params, index + 1));
  return Status::ok;
}

}  // namespace

CardQueue::CardQueue(const GpuInfo& device, LaunchShape shape, size_t cache_bytes)
    : device_(device), shape_(shape), cache_(cache_bytes), max_slots_(kMaxSlots) {
  check(cudaSetDevice(device.number));
  free_slots_.reserve(kMaxSlots);
  free_slots_.push_back(std::make_unique<Slot>(device, shape));
  threads_.reserve(kMaxSlots);
  try {
    while (threads_.size() < kMaxSlots)
      threads_.push_back(Thread("hashgrove-gpu", [this] { work(); }));
  } catch (const std::exception&) {
    if (threads_.empty()) throw;
  }
}

void CardQueue::submit(Jobs jobs) noexcept {
  Lock lock(mutex_);
  if (stopping_) {
    lock.unlock();
    for (Job* job : jobs) job->finish(Status::unavailable, kGpuStopped);
    return;
  }
  JobList refused = queue_.push(jobs);
  held_ += jobs.size() - refused.size();
  if (may_borrow_thread(jobs)) run_on_borrowed_thread(lock);
  unlock_and_rouse(lock);
  refused.fail_all(Status::overloaded, JobQueue::kFullReason);
}

void CardQueue::stop() noexcept {
  Lock lock(mutex_);
  stopping_ = true;
  JobList waiting = queue_.take_all();
  std::vector<Thread> threads = std::move(threads_);
  wake_.notify_all();
  wake_.wait(lock, [this] { return borrowed_ == 0; });
  lock.unlock();
  for (Thread& thread : threads) thread.join();
  waiting.fail_all(Status::unavailable, kGpuStopped);
  if (threads.empty()) return;
  on_device(device_.number, [this] {
    cache_.clear();
    free_slots_.clear();
  });
}

void CardQueue::clear_cache() noexcept {
  on_device(device_.number, [this] { cache_.clear(); });
}

BackendStats CardQueue::stats() const noexcept {
  BackendStats stats = cache_.stats();
  const Lock lock(mutex_);
  return stats += stats_;
}

void CardQueue::work() noexcept {
  cudaSetDevice(device_.number);
  Job* room[Slot::kMaxJobs];
  Lock lock(mutex_);
  Clock::time_point awake_until;
  while (!stopping_) {
    if (batch_ready()) {
      if (free_slots_.empty()) {
        add_slot(lock);
      } else {
        const Clock::duration linger_time = run_batch(lock, room);
        awake_until = last_batch_ + linger_time;
      }
    } else if (const Clock::time_point now = Clock::now(); now < awake_until) {
      linger(lock, awake_until - now);
    } else if (!may_fill()) {
      wake_.wait(lock);
    } else if (now < last_batch_ + kIdleBeforeFilling) {
      ++awaiting_idleness_;
      wake_.wait_until(lock, last_batch_ + kIdleBeforeFilling);
      --awaiting_idleness_;
    } else {
      fill_cache(lock);
    }
  }
}

size_t CardQueue::full_batch() {
  const Job& job = queue_.next().front();
  return Slot::batch_limit(device_, shape_, *job.params, job.operation);
}

bool CardQueue::batch_ready() {
  if (queue_.empty()) return false;
  const JobList& next = queue_.next();
  const bool verifying = next.front().operation == Operation::verify;
  // Adding a slot stalls the others for milliseconds, so it is not done without need.
  const size_t useful_slots = verifying ? kMaxSlots : 2 * kEagerBatches;
  if (free_slots_.empty() && slots_ >= std::min(max_slots_, useful_slots)) return false;
  return running_ < kEagerBatches || is_awaited(next.front()) ||
         (verifying && 2 * next.size() >= full_batch());
}

bool CardQueue::may_fill() const {
  return cache_.wants_filling() && !filling_ && running_ == 0 && queue_.empty() &&
         !free_slots_.empty();
}

// Only for its own jobs, which are all that is queued.
bool CardQueue::may_borrow_thread(Jobs jobs) {
  return !jobs.empty() && jobs[0]->may_run_here && queue_.size() == jobs.size() &&
         !free_slots_.empty() && batch_ready() &&
         Slot::is_brief(device_, *jobs[0]->params, jobs[0]->operation, jobs.size());
}

// It spares two wake-ups, each of which may wait for a busy core.
void CardQueue::run_on_borrowed_thread(Lock& lock) {
  Job* room[kMostLentJobs];
  ++borrowed_;
  cudaSetDevice(device_.number);
  run_batch(lock, room);
  --borrowed_;
  if (stopping_) {
    wake_.notify_all();
  } else if (may_fill() && awaiting_idleness_ == 0) {
    wake_.notify_one();
  }
}

// A card that is short of memory goes on with the slots that it has.
void CardQueue::add_slot(Lock& lock) {
  ++slots_;
  lock.unlock();
  std::unique_ptr<Slot> slot;
  try {
    slot = std::make_unique<Slot>(device_, shape_);
  } catch (const std::exception&) {
    lock.lock();
    max_slots_ = --slots_;
    return;
  }
  lock.lock();
  free_slots_.push_back(std::move(slot));
}

// Returns how long the thread should then stay awake.
Clock::duration CardQueue::run_batch(Lock& lock, std::span<Job*> room) {
  JobList cancelled;
  const Jobs jobs = queue_.take(room.first(std::min(room.size(), full_batch())), cancelled);
  std::unique_ptr<Slot> slot = std::move(free_slots_.back());
  free_slots_.pop_back();
  ++running_;
  stats_.count_batch(jobs.size());
  const bool urgent = jobs[0]->priority == Priority::urgent;
  unlock_and_rouse(lock);

  Status failure = Status::ok;
  const char* reason = nullptr;
  try {
    execute(*slot, jobs);
  } catch (const CudaError& error) {
    failure = Status::unavailable;
    reason = error.what();
  } catch (const std::exception&) {
    failure = Status::out_of_memory;
  }
  held_ -= jobs.size();
  const auto pinned_jobs = std::ranges::count_if(jobs, [](const Job* job) { return job->pinned; });
  lock.lock();
  if (failure == Status::ok) stats_.pinned_jobs += pinned_jobs;
  --running_;
  unlock_and_rouse(lock);

  for (size_t i = 0; i < jobs.size(); ++i) {
    jobs[i]->finish(failure == Status::ok ? collect(*slot, i, *jobs[i]) : failure, reason);
  }
  wipe_stack();

  lock.lock();
  free_slots_.push_back(std::move(slot));
  last_batch_ = Clock::now();
  if (urgent) return kUrgentLinger;
  return lingering_ == 0 && running_ == 0 ? kLinger : 0us;
}

void CardQueue::execute(Slot& slot, Jobs jobs) {
  const Params& params = *jobs[0]->params;
  const Operation operation = jobs[0]->operation;
  for (size_t i = 0; i < jobs.size(); ++i) {
    const uint32_t built_layers = operation == Operation::sign ? params.layers : 1;
    slot.staged(i) = {jobs[i]->input, 0, params.layers - 1, built_layers, {}};
    if (operation != Operation::verify) continue;
    slot.staged(i).body = jobs[i]->pinned ? jobs[i]->body : slot.body(params, i);
    if (!jobs[i]->pinned) {
      copy_for_card(slot.body(params, i), jobs[i]->body, params.body_bytes(),
                    jobs[std::min(i + 1, jobs.size() - 1)]->body);
    }
  }
  CacheLease lease;
  try {
    if (operation == Operation::sign) cache_.attach(jobs, slot, lease);
  } catch (const std::bad_alloc&) {
    wipe(&slot.staged(0), jobs.size() * sizeof(StagedJob));
    throw;
  }
  slot.run(params, operation, jobs.size(), is_awaited(*jobs[0]));
  lease.settle(true);
}

void CardQueue::fill_cache(Lock& lock) {
  std::unique_ptr<Slot> slot = std::move(free_slots_.back());
  free_slots_.pop_back();
  filling_ = true;
  lock.unlock();
  try {
    cache_.fill_ahead(*slot, device_, shape_);
  } catch (const std::exception&) {
    // The next batch meets the same error and reports it.
    wipe(&slot->staged(0), Slot::kMaxJobs * sizeof(StagedJob));
    cache_.clear();
  }
  wipe_stack();
  lock.lock();
  free_slots_.push_back(std::move(slot));
  filling_ = false;
}

// If a batch can start, one more thread is set to it.
void CardQueue::unlock_and_rouse(Lock& lock) {
  const bool wanted = batch_ready();
  const bool spinning = wanted && lingering_ != 0;
  if (spinning) {
    --lingering_;
    ++calls_;
  }
  lock.unlock();
  if (wanted && !spinning) wake_.notify_one();
}

void CardQueue::linger(Lock& lock, Clock::duration limit) {
  const auto answer_call = [this] {
    size_t calls = calls_;
    return calls != 0 && calls_.compare_exchange_strong(calls, calls - 1);
  };
  ++lingering_;
  lock.unlock();
  const bool called = spin_until(limit, answer_call);
  // The caller still holds the lock, and sleeping on it would undo the gain.
  if (!spin_until(kLinger, [&] { return lock.try_lock(); })) lock.lock();
  if (called) return;
  // With no uncalled thread left, one of the calls that are out is this thread's.
  if (lingering_ != 0) {
    --lingering_;
  } else {
    --calls_;
  }
}

}  // namespace hashgrove::gpu
