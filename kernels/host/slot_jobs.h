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
void compute(Slot& slot, CardCache& cache, const BatchKind& kind, Jobs jobs);

// Moves one result from the slot to its job. If the copies of a checked job differ in anything,
// none of it stays in either.
Status collect(Slot& slot, const BatchKind& kind, size_t index, Job& job);

// It takes the checked way, of which the other is a part. It has a cache of its own in the slot, so
// that it needs no more of the card's memory.
bool gives_known_answer(Slot& slot, uint32_t suite, ToyShape shape);

}  // namespace hashgrove::gpu
