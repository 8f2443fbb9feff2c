#include "cpu/cpu_backend.h"

#include <algorithm>

#include "cpu/slh_dsa/masked_shake.h"
#include "cpu/slh_dsa/slh_dsa.h"
#include "cpu/threads/large_stack.h"

namespace hashgrove::cpu {
namespace {

constexpr const char* kStopped = "the CPU back end has stopped";
constexpr const char* kCpuMismatch = "on the CPU, and nothing was released";

}  // namespace

CpuBackend::CpuBackend(const CpuOptions& options)
    : options_(options),
      cache_(options.cache_bytes, allocate_layer),
      pool_(options.threads, options.considerate, [this] { drain(SIZE_MAX, &CpuBackend::run); }) {}

void CpuBackend::submit(Jobs jobs) noexcept {
  // With every core taken, even a caller that only waits joins the queue.
  for (; !jobs.empty() && jobs[0]->may_run_here && pool_.try_enter(); jobs = jobs.subspan(1)) {
    run_here(jobs.first(1));
    pool_.leave();
  }
  if (!jobs.empty()) enqueue(jobs);
}

void CpuBackend::enqueue(Jobs jobs) noexcept {
  std::unique_lock lock(mutex_);
  if (stopped_) {
    lock.unlock();
    for (Job* job : jobs) job->finish(Status::unavailable, kStopped);
    return;
  }
  JobList refused = queue_.push(jobs);
  lock.unlock();
  refused.fail_all(Status::overloaded, JobQueue::kFullReason);
  // Each caller that finds no thread does as many jobs as it brought, so none is left over.
  if (!pool_.request_drain(jobs.size())) drain(jobs.size(), &CpuBackend::run_here);
}

void CpuBackend::drop_cancelled() noexcept {
  std::unique_lock lock(mutex_);
  JobList cancelled = queue_.take_cancelled();
  lock.unlock();
  cancelled.fail_all(Status::cancelled);
}

void CpuBackend::stop() noexcept {
  std::unique_lock lock(mutex_);
  stopped_ = true;
  JobList waiting = queue_.take_all();
  lock.unlock();
  pool_.stop();
  waiting.fail_all(Status::unavailable, kStopped);
}

BackendStats CpuBackend::stats() const noexcept {
  BackendStats stats = cache_.stats();
  const std::lock_guard lock(mutex_);
  return stats += stats_;
}

void CpuBackend::run_here(Jobs jobs) noexcept {
  try {
    on_large_stack([&] { run(jobs); });
  } catch (const std::bad_alloc&) {
    for (Job* job : jobs) job->finish(Status::out_of_memory);
  }
}

// A signature fills the lanes by itself. Other jobs share them, but not at the price of idle cores.
void CpuBackend::drain(size_t most_jobs, void (CpuBackend::*runner)(Jobs)) noexcept {
  for (size_t done = 0; done < most_jobs;) {
    Job* room[kLanes];
    JobList cancelled;
    std::unique_lock lock(mutex_);
    if (queue_.empty()) return;
    const JobList& next = queue_.next();
    const size_t limit = next.front().operation == Operation::sign
                             ? 1
                             : std::clamp<size_t>(next.size() / pool_.threads(), 1, kLanes);
    const Jobs jobs = queue_.take(std::span(room).first(limit), cancelled);
    if (!jobs.empty()) stats_.count_batch(jobs.size());
    lock.unlock();
    done += jobs.size() + cancelled.size();
    cancelled.fail_all(Status::cancelled);
    if (!jobs.empty()) (this->*runner)(jobs);
  }
}

void CpuBackend::run(Jobs jobs) noexcept {
  const auto fail = [jobs](Status status, const char* reason) {
    for (Job* job : jobs) job->finish(status, reason);
  };
  const Params& params = *jobs[0]->params;
  const bool needs_masks = options_.masking && jobs[0]->operation != Operation::verify;
  const bool masked = needs_masks && params.family == Family::shake;
  if (needs_masks && !masked) return fail(Status::refused, kMaskingNeedsShake);
  Wiped<MaskSource> masks{};
  if (masked && !seed_masks(masks)) return fail(Status::refused, "no entropy for masks");
  const UnitHealth::Standing standing = health_.now();
  if (const char* reason = problem()) return fail(Status::unavailable, reason);
  const bool checked =
      jobs[0]->operation != Operation::verify && std::ranges::any_of(jobs, &Job::checked);
  try {
    const Context context{params, isa(standing), pool_, masked ? &masks : nullptr};
    if (self_tests_[standing.stage()].pass(context, jobs[0]->operation)) {
      compute(context, jobs, cache_);
    } else if (checked) {
      // It may have been a passing fault, and the test is taken again at the next try.
      for (Job* job : jobs) job->status = Status::fault_detected;
    } else {
      failed_self_test_ = true;
      return fail(Status::unavailable, kSelfTestFailed);
    }
  } catch (const std::bad_alloc&) {
    return fail(Status::out_of_memory, nullptr);
  }
  const auto differs = [](const Job* job) { return job->status == Status::fault_detected; };
  if (checked) health_.record(standing, std::ranges::none_of(jobs, differs));
  for (Job* job : jobs) job->finish(job->status, differs(job) ? kCpuMismatch : nullptr);
}

const char* CpuBackend::problem() const {
  if (failed_self_test_) return kSelfTestFailed;
  return health_.now().stage() == UnitHealth::out ? kCpuKeepsFailing : nullptr;
}

}  // namespace hashgrove::cpu
