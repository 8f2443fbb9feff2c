#include "kernels/host/card_queue.h"

#include "kernels/host/slot_jobs.h"

namespace hashgrove::gpu {
namespace {

using namespace std::chrono_literals;

// Verification is bound by copying signatures, which takes this many threads.
constexpr size_t kMaxSlots = 16;
// This many batches hide each other's serial steps.
// Further jobs gather, but none waits for bulk ones unless it is one itself. Only verifications,
// which fill little of the card, go on in half batches.
constexpr size_t kEagerBatches = 4;
// A caller that signs in a loop comes back sooner than a sleeping thread wakes. One thread waits
// for it, or one for each piece of an urgent batch.
constexpr auto kLinger = 100us;
constexpr auto kUrgentLinger = 400us;
constexpr auto kIdleBeforeFilling = 2ms;

constexpr const char* kCopiesDiffer = "two computations on a GPU differ";

bool always() noexcept { return true; }

GpuProblem test_each_suite(Slot& slot, StartCheckpoint proceed) {
  for (uint32_t suite = 0; suite < kSuiteCount; ++suite) {
    if (!proceed()) return kGpuStopped;
    if (!gives_known_answer(slot, suite, ToyShape::low))
      return GpuProblem::lasting(kSelfTestFailed);
  }
  return {};
}

}  // namespace

CardQueue::CardQueue(const GpuInfo& device, const GpuOptions& options, Backend& others)
    : device_(device),
      shape_(options.shape),
      health_(options.health[device.number]),
      on_lost_(options.on_card_lost),
      others_(others),
      cache_(options.cache_bytes / options.devices.size(),
             [this](size_t bytes) { return layer_memory_.allocate(bytes); }),
      workers_("hashgrove-gpu", kMaxSlots, mutex_, [this](Lock& lock) { work(lock); }) {
  free_slots_.reserve(kMaxSlots);
}

template <class Body>
GpuProblem CardQueue::attempt(const Body& body) const noexcept {
  if (const GpuProblem lost = health_.problem()) return lost;
  return guarded([&]() -> GpuProblem {
    check(cudaSetDevice(device_.number));
    return body();
  });
}

GpuProblem CardQueue::problem() const {
  if (stopped_) return kGpuStopped;
  if (const char* text = shortage_; text != nullptr && !health_.problem())
    return {GpuProblem::Kind::shortage, text};
  return health_.problem();
}

void CardQueue::open(StartCheckpoint proceed) noexcept {
  Lock lock(mutex_);
  add_slot(lock, proceed);
}

void CardQueue::reopen_if_due() noexcept {
  if (!problem().is_shortage()) return;
  const Lock lock(mutex_);
  if (slots_ == 0 && !reopening_ && next_slot_.is_over()) reopening_ = workers_.rouse();
}

void CardQueue::submit(Jobs jobs) noexcept {
  Lock lock(mutex_);
  if (problem()) {
    lock.unlock();
    return others_.submit(jobs);
  }
  JobList refused = queue_.push(jobs);
  held_ += jobs.size() - refused.size();
  if (may_borrow_thread(jobs)) {
    run_on_borrowed_thread(lock);
  } else {
    rouse_and_unlock(lock);
  }
  refused.fail_all(Status::overloaded, JobQueue::kFullReason);
}

void CardQueue::drop_cancelled() noexcept {
  Lock lock(mutex_);
  JobList cancelled = queue_.take_cancelled();
  held_ -= cancelled.size();
  rouse_and_unlock(lock);
  cancelled.fail_all(Status::cancelled);
}

void CardQueue::stop() noexcept {
  Lock lock(mutex_);
  stopped_ = true;
  JobList waiting = take_waiting();
  workers_.stop(lock);
  borrowed_.wait();
  waiting.fail_all(Status::unavailable, kGpuStopped.text);
  cache_.clear();
  lock.lock();
  std::vector<std::unique_ptr<Slot>> slots = std::move(free_slots_);
  lock.unlock();
  if (slots.empty()) return;
  on_device(device_.number, [&] {
    layer_memory_.free_dropped();
    slots.clear();
  });
  // With no thread to free them, they are left to the driver.
  for (std::unique_ptr<Slot>& slot : slots) std::ignore = slot.release();
}

void CardQueue::clear_cache() noexcept {
  cache_.clear();
  const Lock lock(mutex_);
  if (layer_memory_.has_dropped()) workers_.rouse();
}

BackendStats CardQueue::stats() const noexcept {
  BackendStats stats = cache_.stats();
  const Lock lock(mutex_);
  return stats += stats_;
}

void CardQueue::work(Lock& lock) noexcept {
  Job* room[Slot::kMaxJobs];
  Clock::time_point awake_until;
  while (!workers_.stopping()) {
    if (const bool ready = batch_ready(); ready && !free_slots_.empty()) {
      const Clock::duration linger = run_batch(lock, room);
      awake_until = last_batch_ + linger;
    } else if (ready || std::exchange(reopening_, false)) {
      add_slot(lock, always);
    } else if (layer_memory_.has_dropped()) {
      lock.unlock();
      cudaSetDevice(device_.number);
      layer_memory_.free_dropped();
      lock.lock();
    } else if (const Clock::time_point now = Clock::now(); !may_fill()) {
      if (!workers_.idle(lock, awake_until - now)) return;
    } else if (now < last_batch_ + kIdleBeforeFilling) {
      ++awaiting_idleness_;
      workers_.idle(lock, awake_until - now, last_batch_ + kIdleBeforeFilling - now);
      --awaiting_idleness_;
    } else {
      fill_cache(lock);
    }
  }
}

size_t CardQueue::full_batch() {
  const Job& job = queue_.next().front();
  return Slot::batch_limit(device_, shape_, BatchKind::of(job), job.pinned);
}

// A batch may exceed the slot's room for bodies only with jobs that are sure to be pinned ones. If
// one of those were cancelled, the next job would take its place.
size_t CardQueue::jobs_to_take() {
  const Job* job = &queue_.next().front();
  const size_t of_any = Slot::batch_limit(device_, shape_, BatchKind::of(*job));
  const size_t most = full_batch();
  size_t pinned = 0;
  for (; pinned < most && job != nullptr && job->pinned && job->cancelled == nullptr;
       job = job->next)
    ++pinned;
  return std::max(of_any, pinned);
}

// Whether a batch should start now, in a free slot or in a new one.
bool CardQueue::batch_ready() {
  if (queue_.empty()) return false;
  const JobList& next = queue_.next();
  const bool verifying = next.front().operation == Operation::verify;
  // Adding a slot stalls the others for milliseconds, so it is not done without need.
  const size_t useful_slots = verifying ? kMaxSlots : 2 * kEagerBatches;
  if (free_slots_.empty() && (slots_ >= useful_slots || !next_slot_.is_over())) return false;
  const size_t ahead =
      next.front().priority == Priority::bulk ? running_ : running_ - running_bulk_;
  return ahead < kEagerBatches || is_awaited(next.front()) ||
         (verifying && 2 * next.size() >= full_batch());
}

bool CardQueue::may_fill() const {
  return cache_.wants_filling() && !filling_ && running_ == 0 && queue_.empty() &&
         !free_slots_.empty();
}

// Only for its own job, which is all that is queued.
bool CardQueue::may_borrow_thread(Jobs jobs) {
  return jobs.size() == 1 && jobs[0]->may_run_here && queue_.size() == 1 && !free_slots_.empty() &&
         batch_ready() && Slot::is_brief(device_, BatchKind::of(*jobs[0]), 1);
}

// It spares two wake-ups, each of which may wait for a busy core.
void CardQueue::run_on_borrowed_thread(Lock& lock) {
  Job* room[1];
  borrowed_.add(1);
  run_batch(lock, room);
  const bool chores = (may_fill() && awaiting_idleness_ == 0) || layer_memory_.has_dropped();
  if (chores && !workers_.rouse()) cache_.forget_seeds();
  rouse_and_unlock(lock);
  borrowed_.count_down();
}

// If a batch can start, one more thread is set to it. With none at all, the jobs are sent back.
void CardQueue::rouse_and_unlock(Lock& lock) {
  JobList stranded;
  if (batch_ready() && !workers_.rouse()) stranded = take_waiting();
  lock.unlock();
  stranded.fail_all(Status::overloaded, kNoRoomForGpu.text);
}

// The first slot puts the card in service. One that is short of memory goes on with those it has.
void CardQueue::add_slot(Lock& lock, StartCheckpoint proceed) {
  const bool first = slots_++ == 0;
  lock.unlock();
  std::unique_ptr<Slot> slot;
  const GpuProblem problem = attempt([&]() -> GpuProblem {
    auto made = std::make_unique<Slot>(device_, shape_);
    const GpuProblem failure = first ? test_each_suite(*made, proceed) : GpuProblem{};
    if (!failure) slot = std::move(made);
    return failure;
  });
  if (first && problem.is_lasting()) health_.lose(problem.text);
  lock.lock();
  if (first) shortage_ = problem.text;
  if (slot) {
    free_slots_.push_back(std::move(slot));
    next_slot_.reset();
  } else {
    --slots_;
    if (next_slot_.is_over()) next_slot_.lengthen();
  }
}

std::unique_ptr<Slot> CardQueue::take_slot() {
  std::unique_ptr<Slot> slot = std::move(free_slots_.back());
  free_slots_.pop_back();
  return slot;
}

// Returns how long the thread should then stay awake.
Clock::duration CardQueue::run_batch(Lock& lock, std::span<Job*> room) {
  JobList cancelled;
  const Jobs jobs = queue_.take(room.first(std::min(room.size(), jobs_to_take())), cancelled);
  held_ -= cancelled.size();
  if (jobs.empty()) {
    rouse_and_unlock(lock);
    cancelled.fail_all(Status::cancelled);
    lock.lock();
    return {};
  }
  std::unique_ptr<Slot> slot = take_slot();
  const size_t bulk = jobs[0]->priority == Priority::bulk ? 1 : 0;
  ++running_;
  running_bulk_ += bulk;
  stats_.count_batch(jobs.size());
  const bool urgent = jobs[0]->priority == Priority::urgent;
  rouse_and_unlock(lock);
  cancelled.fail_all(Status::cancelled);

  const GpuProblem problem = attempt([&] { return test_and_compute(*slot, jobs); });
  held_ -= jobs.size();
  const auto pinned_jobs = std::ranges::count_if(jobs, [](const Job* job) { return job->pinned; });
  lock.lock();
  if (!problem) stats_.pinned_jobs += pinned_jobs;
  --running_;
  running_bulk_ -= bulk;
  rouse_and_unlock(lock);

  if (!problem) {
    deliver(*slot, jobs);
  } else if (problem.is_shortage()) {
    for (Job* job : jobs) job->finish(Status::out_of_memory, problem.text);
  } else {
    leave_service(problem, jobs);
  }
  cache_.forget_old_seeds();
  wipe_stack();

  lock.lock();
  free_slots_.push_back(std::move(slot));
  last_batch_ = Clock::now();
  if (urgent) return kUrgentLinger;
  return workers_.spinning() == 0 && running_ == 0 ? kLinger : 0us;
}

// The test for the `s` sets is the longer one, so it waits for the first job that needs it.
GpuProblem CardQueue::test_and_compute(Slot& slot, Jobs jobs) {
  const Params& params = *jobs[0]->params;
  std::atomic<bool>& tested = crowns_tested_[params.suite()];
  if (params.tree_height > kCrownHeight && jobs[0]->operation != Operation::verify && !tested) {
    if (!gives_known_answer(slot, params.suite(), ToyShape::crowned))
      return GpuProblem::lasting(kSelfTestFailed);
    tested = true;
  }
  compute(slot, cache_, BatchKind::of(*jobs[0]), jobs);
  return {};
}

// The card's health is settled before a faulty job ends, since the engine then tries it again.
void CardQueue::deliver(Slot& slot, Jobs jobs) {
  const BatchKind kind = BatchKind::of(*jobs[0]);
  JobList faulty;
  for (size_t i = 0; i < jobs.size(); ++i) {
    const Status status = collect(slot, kind, i, *jobs[i]);
    status == Status::fault_detected ? faulty.push(*jobs[i]) : jobs[i]->finish(status);
  }
  if (faulty.empty()) return;
  count_mismatch();
  faulty.fail_all(Status::fault_detected, kCopiesDiffer);
}

void CardQueue::count_mismatch() {
  if (health_.count_mismatch()) leave_service(kKeepsMismatching, {});
}

void CardQueue::fill_cache(Lock& lock) {
  std::unique_ptr<Slot> slot = take_slot();
  filling_ = true;
  lock.unlock();
  const GpuProblem problem = attempt([&]() -> GpuProblem {
    if (!cache_.fill_ahead(*slot, device_, shape_)) {
      cache_.index().count_fault();
      count_mismatch();
    }
    return {};
  });
  if (problem) {
    slot->wipe_staged(Slot::kMaxJobs);
    cache_.forget_seeds();
    if (problem.is_lasting()) leave_service(problem, {});
  }
  cache_.forget_old_seeds();
  wipe_stack();
  lock.lock();
  free_slots_.push_back(std::move(slot));
  filling_ = false;
}

void CardQueue::leave_service(GpuProblem problem, Jobs failed) {
  Lock lock(mutex_);
  const bool was_in_service = health_.lose(problem.text);
  JobList waiting = take_waiting();
  lock.unlock();
  if (was_in_service) on_lost_(problem.text);
  cache_.clear();
  others_.submit(failed);
  hand_over(waiting, others_);
}

JobList CardQueue::take_waiting() {
  held_ -= queue_.size();
  return queue_.take_all();
}

}  // namespace hashgrove::gpu
