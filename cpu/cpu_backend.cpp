#include "cpu/cpu_backend.h"

#include "cpu/core/contract/fingerprint.h"
#include "cpu/core/contract/self_test.h"
#include "cpu/slh_dsa/masked_shake.h"
#include "cpu/slh_dsa/slh_dsa.h"
#include "cpu/threads/large_stack.h"

namespace hashgrove::cpu {
namespace {

constexpr const char* kStopped = "the CPU back end has stopped";

std::shared_ptr<void> allocate_layer(size_t bytes) {
  void* memory = std::malloc(bytes);
  return memory == nullptr ? nullptr : std::shared_ptr<void>(memory, &std::free);
}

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
  const bool is_self_test = set_index(params) == kSetCount;
  const bool needs_masks = options_.masking && jobs[0]->operation != Operation::verify;
  const bool masked = needs_masks && params.family == Family::shake;
  if (needs_masks && !masked && !is_self_test) return fail(Status::refused, kMaskingNeedsShake);
  Wiped<MaskSource> masks{};
  if (masked && !seed_masks(masks)) return fail(Status::refused, "no entropy for masks");
  try {
    if (!is_self_test && !tested_[params.suite()]) {
      const SelfTestResult result = self_test(params.suite(), [this](Jobs toys) { run(toys); });
      if (result.status == Status::unavailable) out_of_service_ = true;
      if (result.status != Status::ok) return fail(result.status, result.reason);
      tested_[params.suite()] = true;
    }
    if (out_of_service_) return fail(Status::unavailable, kSelfTestFailed);
    compute(jobs, masked ? &masks : nullptr);
  } catch (const std::bad_alloc&) {
    return fail(Status::out_of_memory, nullptr);
  }
  for (Job* job : jobs) job->finish(job->status);
}

void CpuBackend::compute(Jobs jobs, MaskSource* masks) {
  const Params& params = *jobs[0]->params;
  const Context context{params, options_.isa, pool_, masks};
  if (jobs[0]->operation == Operation::keygen) return generate_keys(context, jobs);
  if (jobs[0]->operation == Operation::verify) return verify_signatures(context, jobs);
  for (Job* job : jobs) {
    std::shared_ptr<const CachedKey> cached;
    const bool use_cache = cache_.enabled() && set_index(params) != kSetCount;
    if (use_cache) {
      cached = cache_.use(params,
                          masks != nullptr ? masked_fingerprint(*job, *masks) : fingerprint(*job));
    }
    const uint32_t hits = sign(context, *job, cached.get());
    if (use_cache) cache_.count_trees(hits, params.layers - hits);
  }
}

}  // namespace hashgrove::cpu
