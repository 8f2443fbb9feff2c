// Taking jobs of one set and one operation through a slot.
#pragma once

#include "cpu/core/contract/self_test.h"
#include "kernels/host/card_cache.h"

namespace hashgrove::gpu {

// Such a job does not wait to join a larger batch, nor for room on the card.
inline bool is_awaited(const Job& job) {
  return job.priority == Priority::urgent || job.may_run_here;
}

// Leaves the results in the slot, and the jobs untouched.
void compute(Slot& slot, CardCache& cache, Jobs jobs);

// Moves one result from the slot to its job.
Status collect(Slot& slot, size_t index, Job& job);

// With a cache of its own in the slot, so that it needs no more of the card's memory.
bool gives_known_answer(Slot& slot, uint32_t suite, ToyShape shape);

}  // namespace hashgrove::gpu
