#include "cpu/cpu_backend.h"

#include "cpu/core/contract/fingerprint.h"
#include "cpu/core/contract/self_test.h"
#include "cpu/slh_dsa/masked_shake.h"
#include "cpu/slh_dsa/slh_dsa.h"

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
      pool_(options.threads, options.considerate, [this] { drain(); }) {}

void CpuBackend::submit(Jobs jobs) noexcept {
  std::unique_lock lock(mutex_);
  if (stopped_) {
    lock.unlock();
    for (Job* job : jobs) job->finish(Status::unavailable, kStopped);
    return;
  }
  JobList refused = queue_.push(jobs);
  lock.unlock();
  refused.fail_all(Status::overloaded, JobQueue::kFullReason);
  if (pool_.request_drain(jobs.size())) return;
  lock.lock();
  JobList stranded = queue_.take_all();
  lock.unlock();
  stranded.fail_all(Status::unavailable, "no thread could be started");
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

void CpuBackend::run_or_submit(Job& job) noexcept {
  Job* const one[] = {&job};
  if (pool_.try_enter()) {
    run(one);
    pool_.leave();
  } else {
    submit(one);
  }
}

// A signature fills the lanes by itself. Other jobs share them, but not at the price of idle cores.
void CpuBackend::drain() noexcept {
  while (true) {
    Job* room[kLanes];
    std::unique_lock lock(mutex_);
    if (queue_.empty()) return;
    const JobList& next = queue_.next();
    const size_t limit = next.front().operation == Operation::sign
                             ? 1
                             : std::clamp<size_t>(next.size() / pool_.threads(), 1, kLanes);
    JobList cancelled;
    const size_t count = queue_.take(std::span(room).first(limit), cancelled).size();
    stats_.count_batch(count);
    lock.unlock();
    cancelled.fail_all(Status::cancelled);
    if (count != 0) run(std::span(room).first(count));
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
