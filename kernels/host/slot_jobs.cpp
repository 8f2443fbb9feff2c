#include "kernels/host/slot_jobs.h"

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

}  // namespace

void compute(Slot& slot, CardCache& cache, Jobs jobs) {
  const Job& first = *jobs[0];
  const auto run = [&] {
    slot.run(*first.params, first.operation, jobs.size(), is_awaited(first));
  };
  stage(slot, jobs);
  if (first.operation != Operation::sign) return run();
  try {
    std::vector<CacheLease> leases = cache.attach(jobs, slot);
    run();
    if (cache.settle(jobs, slot, leases)) return;
  } catch (const std::bad_alloc&) {
    wipe(&slot.staged(0), jobs.size() * sizeof(StagedJob));
    wipe(slot.body(*first.params, 0), jobs.size() * first.params->body_bytes());
    throw;
  }
  stage(slot, jobs);
  run();
}

Status collect(Slot& slot, size_t index, Job& job) {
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
  return Status::ok;
}

// The room holds the low toy's top tree whole, and only the crown of the other's.
bool gives_known_answer(Slot& slot, uint32_t suite, ToyShape shape) {
  CardCache cache(Slot::kSpareBytes,
                  [&](size_t) { return std::shared_ptr<void>(slot.spare(), [](void*) {}); });
  const auto run = [&](Job& job) {
    Job* const one[] = {&job};
    compute(slot, cache, one);
    return collect(slot, 0, job);
  };
  const bool passed = gives_known_answer(known_answer(suite, shape), cache.index(), run);
  slot.forget_graphs();  // or the toys' would leave no room for real jobs'
  return passed;
}

}  // namespace hashgrove::gpu
