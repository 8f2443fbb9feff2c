#include "kernels/host/slot_jobs.h"

#include "cpu/core/contract/fault_injection.h"
#include "kernels/host/host_copy.h"

namespace hashgrove::gpu {
namespace {

void stage(Slot& slot, Jobs jobs) {
  const Params& params = *jobs[0]->params;
  const Operation operation = jobs[0]->operation;
  const uint32_t built_layers = operation == Operation::sign ? params.layers : 1;
  for (size_t i = 0; i < jobs.size(); ++i) {
    slot.staged(i) = {jobs[i]->input, 0, params.layers - 1, built_layers, {}};
    if (operation != Operation::verify) continue;
    slot.staged(i).body = jobs[i]->pinned ? jobs[i]->body : slot.body(params, i);
    if (!jobs[i]->pinned) {
      copy_for_card(slot.body(params, i), jobs[i]->body, params.body_bytes(),
                    jobs[std::min(i + 1, jobs.size() - 1)]->body);
    }
  }
}

uint64_t body_sum(std::span<const uint8_t> body) {
  const auto words = static_cast<uint32_t>(body.size() / 4);
  uint64_t sum = 0;
  for (uint32_t i = 0; i < words; ++i) {
    uint32_t word = 0;
    std::memcpy(&word, body.data() + size_t{4} * i, 4);
    sum += body_term(i, word);
  }
  return sum;
}

Status move_result(Slot& slot, size_t index, Job& job) {
  const Params& params = *job.params;
  if (job.operation == Operation::keygen) {
    std::memcpy(job.input.pk_root, slot.result(index).root, params.n);
    return Status::ok;
  }
  const bool matches = slot.reached(index, params, job.input.pk_root);
  if (job.operation == Operation::verify) return matches ? Status::ok : Status::bad_signature;
  if (!matches) {
    wipe(slot.body(params, index), params.body_bytes());
    return Status::key_mismatch;
  }
  copy_fetching(job.body, slot.body(params, index), params.body_bytes(),
                slot.body(params, index + 1));
  fault_point(FaultSite::body, job.body, params.body_bytes());
  return Status::ok;
}

// It reads the result where the caller will, so it covers the bus and the copying too.
bool is_second_copys_result(const JobCheck& check, Job& job) {
  if (job.operation == Operation::sign) return body_sum(job.output()) == check.body_sum;
  return std::memcmp(job.input.pk_root, check.result.root, job.params->n) == 0;
}

}  // namespace

void compute(Slot& slot, CardCache& cache, const BatchKind& kind, Jobs jobs) {
  const auto run = [&] {
    for (size_t i = 0; kind.checked && i < jobs.size(); ++i)
      slot.stage_again(i, jobs.size(), jobs[i]->input);
    slot.run(kind, jobs.size(), {jobs[0]->priority != Priority::bulk, is_awaited(*jobs[0])});
  };
  stage(slot, jobs);
  if (kind.operation != Operation::sign) return run();
  try {
    std::vector<CacheLease> leases = cache.attach(jobs, slot);
    run();
    if (cache.settle(kind, jobs, slot, leases)) return;
  } catch (const std::bad_alloc&) {
    slot.wipe_staged(jobs.size() * kind.copies());
    wipe(slot.body(kind.params, 0), jobs.size() * kind.params.body_bytes());
    throw;
  }
  stage(slot, jobs);
  run();
}

Status collect(Slot& slot, const BatchKind& kind, size_t index, Job& job) {
  if (!kind.checked) return move_result(slot, index, job);
  if (!slot.roots_differ(index, kind.params)) {
    const Status status = move_result(slot, index, job);
    if (status != Status::ok || is_second_copys_result(slot.check_of(index), job)) return status;
    wipe(job.output().data(), job.output().size());
  }
  if (kind.operation == Operation::sign)
    wipe(slot.body(kind.params, index), kind.params.body_bytes());
  return Status::fault_detected;
}

// The room holds the low toy's top tree whole, and only the crown of the other's.
bool gives_known_answer(Slot& slot, uint32_t suite, ToyShape shape) {
  CardCache cache(Slot::kSpareBytes,
                  [&](size_t) { return std::shared_ptr<void>(slot.spare(), [](void*) {}); });
  const auto run = [&](Job& job) {
    Job* const one[] = {&job};
    const BatchKind kind{*job.params, job.operation, job.operation != Operation::verify};
    compute(slot, cache, kind, one);
    return collect(slot, kind, 0, job);
  };
  const bool passed = gives_known_answer(known_answer(suite, shape), cache.index(), run);
  slot.forget_graphs();  // or the toys' would leave no room for real jobs'
  return passed;
}

}  // namespace hashgrove::gpu
