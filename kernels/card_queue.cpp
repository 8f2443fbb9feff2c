#include "kernels/card_queue.h"

#include "kernels/host_copy.h"

namespace hashgrove::gpu {
namespace {

using namespace std::chrono_literals;

// Verification is bound by copying signatures, which takes this many threads.
constexpr size_t kMaxSlots = 16;
// This many batches hide each other's serial steps.
// Further jobs gather. Only verifications, which fill little of the card, go on in half batches.
constexpr size_t kEagerBatches = 4;
// A caller that signs in a loop comes back sooner than a sleeping thread wakes.
constexpr auto kLinger = 100us;
constexpr auto kIdleBeforeFilling = 2ms;
constexpr const char* kStopped = "the GPU back end has stopped";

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
      threads_.push_back(start_thread("hashgrove-gpu", [this] { work(); }));
  } catch (const std::exception&) {
    if (threads_.empty()) throw;
  }
}

void CardQueue::submit(Jobs jobs) noexcept {
  Lock lock(mutex_);
  if (stopping_) {
    lock.unlock();
    for (Job* job : jobs) job->finish(Status::unavailable, kStopped);
    return;
  }
  JobList refused = queue_.push(jobs);
  held_ += jobs.size() - refused.size();
  // A lingering thread takes one submission. The next wakes another without waiting for it.
  const bool wake = batch_ready() && !std::exchange(lingering_, false);
  lock.unlock();
  ++submissions_;
  if (wake) wake_.notify_one();
  refused.fail_all(Status::overloaded, JobQueue::kFullReason);
}

void CardQueue::stop() noexcept {
  Lock lock(mutex_);
  stopping_ = true;
  JobList waiting = queue_.take_all();
  std::vector<std::thread> threads = std::move(threads_);
  lock.unlock();
  wake_.notify_all();
  for (std::thread& thread : threads) thread.join();
  waiting.fail_all(Status::unavailable, kStopped);
  cache_.clear();
  free_slots_.clear();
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
  bool just_ran = false;
  while (!stopping_) {
    if (batch_ready()) {
      if (free_slots_.empty()) {
        add_slot(lock);
      } else {
        run_batch(lock, room);
        just_ran = true;
      }
    } else if (may_fill() && Clock::now() >= last_batch_ + kIdleBeforeFilling) {
      fill_cache(lock);
    } else {
      wait_for_work(lock, std::exchange(just_ran, false));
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
  return running_ < kEagerBatches || (verifying && 2 * next.size() >= full_batch());
}

bool CardQueue::may_fill() const {
  return cache_.wants_filling() && !filling_ && running_ == 0 && queue_.empty() &&
         !free_slots_.empty();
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

void CardQueue::run_batch(Lock& lock, std::span<Job*> room) {
  const Jobs jobs = room.first(queue_.take(room.first(full_batch())));
  std::unique_ptr<Slot> slot = std::move(free_slots_.back());
  free_slots_.pop_back();
  ++running_;
  stats_.count_batch(jobs.size());
  const bool more = batch_ready();
  lock.unlock();
  if (more) wake_.notify_one();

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
  lock.lock();
  --running_;
  const bool next_ready = batch_ready();
  lock.unlock();
  if (next_ready) wake_.notify_one();

  for (size_t i = 0; i < jobs.size(); ++i) {
    jobs[i]->finish(failure == Status::ok ? collect(*slot, i, *jobs[i]) : failure, reason);
  }
  wipe_stack();

  lock.lock();
  free_slots_.push_back(std::move(slot));
  last_batch_ = Clock::now();
}

void CardQueue::execute(Slot& slot, Jobs jobs) {
  const Params& params = *jobs[0]->params;
  const Operation operation = jobs[0]->operation;
  for (size_t i = 0; i < jobs.size(); ++i) {
    const uint32_t built_layers = operation == Operation::sign ? params.layers : 1;
    slot.staged(i) = {jobs[i]->input, 0, params.layers - 1, built_layers, {}};
    if (operation == Operation::verify) {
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
  slot.run(params, operation, jobs.size());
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

void CardQueue::wait_for_work(Lock& lock, bool just_ran) {
  if (just_ran && !lingering_ && running_ == 0) {
    lingering_ = true;
    const uint64_t seen = submissions_;
    lock.unlock();
    spin_until(kLinger, [&] { return submissions_ != seen; });
    lock.lock();
    lingering_ = false;
  } else if (may_fill()) {
    wake_.wait_until(lock, last_batch_ + kIdleBeforeFilling);
  } else {
    wake_.wait(lock);
  }
}

}  // namespace hashgrove::gpu
