// The three operations, from the message digest on (FIPS 205, algorithms 18 to 20).
#pragma once

#include "cpu/core/contract/tree_cache.h"
#include "cpu/slh_dsa/hasher.h"

namespace hashgrove::cpu {

// These set each job's status and leave finishing it to the caller. They throw only bad_alloc.

// Up to kLanes jobs.
void generate_keys(const Context& context, Jobs jobs);
void verify_signatures(const Context& context, Jobs jobs);

// `cache` may be null. Returns the number of trees that came from it.
uint32_t sign(const Context& context, Job& job, const CachedKey* cache);

}  // namespace hashgrove::cpu
