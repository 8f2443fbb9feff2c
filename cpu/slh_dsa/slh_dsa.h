// The three operations, from the message digest on (FIPS 205, algorithms 18 to 20).
#pragma once

#include "cpu/core/contract/tree_cache.h"
#include "cpu/slh_dsa/hasher.h"

namespace hashgrove::cpu {

// These set each job's status and leave finishing it to the caller. They throw only bad_alloc.

// Up to kLanes jobs.
void generate_keys(const Context& context, Jobs jobs);
void verify_signatures(const Context& context, Jobs jobs);
void sign(const Context& context, Job& job, TreeCache& cache);

// Up to kLanes jobs of any one operation.
inline void compute(const Context& context, Jobs jobs, TreeCache& cache) {
  if (jobs[0]->operation == Operation::keygen) return generate_keys(context, jobs);
  if (jobs[0]->operation == Operation::verify) return verify_signatures(context, jobs);
  for (Job* job : jobs) sign(context, *job, cache);
}

// The TreeCache::Allocator of the CPU.
inline std::shared_ptr<void> allocate_layer(size_t bytes) {
  void* memory = std::malloc(bytes);
  return memory == nullptr ? nullptr : std::shared_ptr<void>(memory, &std::free);
}

}  // namespace hashgrove::cpu
