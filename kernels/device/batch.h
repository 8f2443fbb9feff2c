// A batch as the host describes it and the kernels read it.
#pragma once

#include <cuda_runtime_api.h>

#include "cpu/core/contract/job.h"
#include "cpu/core/spec/address.h"
#include "cpu/core/spec/key_state.h"

namespace hashgrove::gpu {

// A cached layer that has no room for whole trees keeps their crowns: the nodes from this height
// up. A signature then builds only the limb below the crown that bears its leaf, which is a warp
// wide.
inline constexpr uint32_t kCrownHeight = 5;
enum class Crown : uint32_t { none, to_store, stored };

// Written by the host into pinned memory. Besides signing and verification there is the tree job,
// which builds one tree: a key's top tree, or one for the cache.
struct StagedJob {
  JobInput input;
  uint64_t tree;  // a tree job's place
  uint32_t layer;
  uint32_t built_layers;  // how many trees to build, from the bottom; the rest are cached
  // By depth below the top: where a cached tree lies, or where to copy a built one. May be null.
  uint32_t* cache[kMaxCachedLayers];
  const uint8_t* body;  // to verify, at any alignment: in pinned memory, or among Batch::fetched
  Crown crown;
  uint32_t crown_layer;  // among the built ones

  HG_SHARED bool builds_limb(uint32_t built_layer) const {
    return crown == Crown::stored && built_layer == crown_layer;
  }
  HG_SHARED bool builds_whole(uint32_t built_layer) const {
    return built_layer < built_layers && !builds_limb(built_layer);
  }
  HG_SHARED uint32_t lowest_cached_height(uint32_t built_layer) const {
    return crown != Crown::none && built_layer == crown_layer ? kCrownHeight : 0;
  }
};

struct DeviceJob {
  StagedJob staged;
  KeyState key;
  Position bottom;
  uint32_t fors_blocks_done;
  alignas(16) uint32_t fors_public_key[kMaxWords];
};

struct alignas(16) JobResult {
  // Of the highest tree, in memory order. It is not written if a cached tree fails its check.
  uint32_t root[kMaxWords];
};

// What the second copy of a checked job found. The host clears it first.
struct alignas(16) JobCheck {
  JobResult result;
  uint64_t body_sum;     // of the signature that this copy would have written
  uint32_t roots_agree;  // every root that a one-time key signs, and the highest
};

// A body's sum adds this up over its words. The factors are odd and all differ, so the sum changes
// with any one word and with any two bits.
HG_SHARED constexpr uint64_t body_term(uint32_t index, uint32_t word) {
  const uint32_t factor = (2 * index + 1) * 0x9e3779b1;
  return uint64_t{factor} * word;
}

inline constexpr uint32_t kForsBottomLevels = 4;
static_assert(kForsBottomLevels <= kMinForsHeight);
inline constexpr uint32_t kBusLine =
    128;  // the most that a warp asks of host memory in one request

// A thread climbs each signature's trees, so a whole warp of them is best. With larger nodes their
// chains would not fit in shared memory.
HG_SHARED constexpr uint32_t most_verified_by_block(uint32_t n) { return n <= 24 ? 32 : 16; }

// The short stages go ahead of other batches' chains. Otherwise all the running batches would reach
// them together, and leave the card half idle. So do the chains of an express batch. All go ahead
// of tall trees, which have the default. CUDA clamps a priority to the card's range.
enum LaunchPriority : int8_t { kLongStage = -1, kExpressStage = -2, kShortStage = -3 };

struct Batch {
  Params params;
  bool signing;
  bool has_digest;
  bool urgent;
  bool express;  // a few jobs whose callers are waiting
  uint32_t count;
  // Two if the jobs are checked. The second copies follow the first ones in `staged` and on the
  // card, and share nothing with them but the cached trees that they read.
  uint32_t copies;
  uint32_t built_layers;  // the most of any job

  // In pinned memory, which the kernels reach directly.
  const StagedJob* staged;
  JobResult* results;
  JobCheck* checks;
  uint32_t* bodies;  // of new signatures

  // On the card. Each has a stretch for each copy of each job, of the length given below.
  DeviceJob* jobs;
  uint8_t* fetched;      // room for the bus lines that hold a body to verify
  uint32_t* trace;       // every value along the chains of each layer's signing leaf: secret
  uint32_t* fors_body;   // the FORS part of the signature
  uint32_t* chain_ends;  // by layer, chain, word and leaf
  uint32_t* trees;
  uint32_t* fors_nodes;  // the nodes at height kForsBottomLevels
  uint32_t* fors_roots;

  HG_SHARED constexpr uint32_t fetched_bytes() const {
    return (static_cast<uint32_t>(params.body_bytes()) / kBusLine + 3) * kBusLine;
  }
  // Lengths in nodes.
  HG_SHARED constexpr uint32_t trace_nodes() const {
    return signing ? params.layers * params.chains() * kChainValues : 0;
  }
  HG_SHARED constexpr uint32_t fors_body_nodes() const {
    return signing ? params.wots_position(0) : 0;
  }
  HG_SHARED constexpr uint32_t chain_end_nodes() const {
    return built_layers * params.chains() * params.leaves();
  }
  HG_SHARED constexpr uint32_t tree_nodes() const { return built_layers * params.tree_nodes(); }
  HG_SHARED constexpr uint32_t fors_root_nodes() const { return signing ? params.fors_trees : 0; }
  HG_SHARED constexpr uint32_t fors_leaves() const {
    return fors_root_nodes() << params.fors_height;
  }
  HG_SHARED constexpr uint32_t fors_middle_nodes() const {
    return fors_leaves() >> kForsBottomLevels;
  }
};

// One suite's launchers, in the order in which a batch needs them.
struct SuiteKernels {
  void (*prepare)(const Batch&, cudaStream_t);
  void (*hash_leaves)(const Batch&, cudaStream_t);
  void (*build_trees)(const Batch&, cudaStream_t);
  void (*assemble)(const Batch&, cudaStream_t);
  void (*verify)(const Batch&, uint32_t jobs_per_block, cudaStream_t);
};

template <uint32_t Suite>
SuiteKernels suite_kernels();
SuiteKernels kernels_for(const Params& params);

// Runs `steps` dependent hashes in each thread.
void launch_hash_loop(Family family, bool sha512, uint32_t blocks, uint32_t threads, uint32_t steps,
                      uint32_t* sink);

}  // namespace hashgrove::gpu
