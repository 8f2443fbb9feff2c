// How many compression or permutation calls an operation takes. Schedulers size their batches
// by it, and the benchmark derives the hash limit from it.
#pragma once

#include "cpu/core/contract/job.h"
#include "cpu/core/spec/key_state.h"

namespace hashgrove {

struct HashCount {
  double chain;  // F and PRF
  double tree;   // H and T
};

constexpr double blocks_to_hash(const Params& params, uint32_t nodes) {
  const uint32_t bytes = nodes * params.n;
  const uint32_t blocks = params.family == Family::shake ? (params.n + 32 + bytes) / 136 + 1
                          : uses_sha512(params)          ? (22 + bytes + 16) / 128 + 1
                                                         : (22 + bytes + 8) / 64 + 1;
  return blocks;
}

// Without a cache. For verification it is the mean.
constexpr HashCount hash_count(const Params& params, Operation operation) {
  const double leaf_blocks = blocks_to_hash(params, params.chains());
  const double roots_blocks = blocks_to_hash(params, params.fors_trees);
  if (operation == Operation::verify) {
    return {params.fors_trees + params.layers * params.chains() * (kChainSteps / 2.0),
            params.fors_trees * params.fors_height + roots_blocks +
                params.layers * (leaf_blocks + params.tree_height)};
  }
  const HashCount tree = {1.0 * params.leaves() * params.chains() * kChainValues,
                          params.leaves() * (leaf_blocks + 1) - 1};
  if (operation == Operation::keygen) return tree;
  const double fors_leaves = params.fors_trees << params.fors_height;
  return {params.layers * tree.chain + 2 * fors_leaves,
          params.layers * tree.tree + fors_leaves - params.fors_trees + roots_blocks};
}

// Roughly, in SHA-256 calls. The ratios are much the same on CPUs and GPUs.
constexpr double job_cost(const Params& params, Operation operation) {
  const HashCount count = hash_count(params, operation);
  if (params.family == Family::shake) return 4 * (count.chain + count.tree);
  return count.chain + (uses_sha512(params) ? 3 : 1) * count.tree;
}

}  // namespace hashgrove
