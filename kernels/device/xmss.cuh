// WOTS+ public keys and XMSS trees (FIPS 205, algorithms 6 and 9): a thread for each chain, then
// a thread for each leaf. Chains are so small a unit that one shape suits every batch size.
#pragma once

#include "kernels/device/reduce.cuh"

namespace hashgrove::gpu {
namespace {

// A block's leaves give this many levels of a tree. The assembling kernel makes the rest.
constexpr uint32_t kBlockLevels = 7;
static_assert(1U << kBlockLevels == kBlockThreads);
constexpr uint32_t kLimbLeaves = 1U << kCrownHeight;

// Of a cached layer, only the signing leaf is computed.
HG_SHARED inline uint32_t chains_per_job(const Batch& batch) {
  const uint32_t cached_layers = batch.signing ? batch.params.layers - batch.built_layers : 0;
  return batch.chain_end_nodes() + cached_layers * batch.params.chains();
}

HG_SHARED inline uint32_t batch_leaves(const Batch& batch) {
  return batch.count * batch.built_layers << batch.params.tree_height;
}

template <class S>
HG_INLINE typename S::Node* built_tree(const Batch& batch, uint32_t job, uint32_t layer) {
  return S::nodes(batch.trees) + job * batch.tree_nodes() + layer * batch.params.tree_nodes();
}

// The signing leaf's message is not known yet, so every value along its chains is kept.
//
// A job's threads are numbered by layer, then chain, then leaf, so that a warp writes neighbouring
// ends. `layer_chain` counts the first two together. Above the built layers a chain has one thread,
// that of the signing leaf.
template <class S>
HG_INLINE void run_chain(const Batch& batch, uint32_t thread) {
  using Node = typename S::Node;
  const Params& params = batch.params;
  const uint32_t in_batch = thread / chains_per_job(batch);
  if (in_batch >= batch.count) return;
  const uint32_t job_index = own_job(batch, in_batch);
  const DeviceJob& job = batch.jobs[job_index];
  const uint32_t item = thread - in_batch * chains_per_job(batch);
  const uint32_t built_chains = job.staged.built_layers * S::kChains;
  const bool built = item >> params.tree_height < built_chains;
  const uint32_t built_items = built_chains << params.tree_height;
  uint32_t layer_chain = built ? item >> params.tree_height : built_chains + (item - built_items);
  const uint32_t layer = layer_chain / S::kChains;
  if (layer >= params.layers) return;

  Position position = job.bottom.above(params, layer);
  uint32_t leaf = built ? item & (params.leaves() - 1) : position.leaf;
  if (job.staged.builds_limb(layer)) {
    // The layer's first warps take a chain each, and the others have no work.
    const uint32_t chain = (item - (layer * S::kChains << params.tree_height)) / kLimbLeaves;
    if (chain >= S::kChains) return;
    layer_chain = layer * S::kChains + chain;
    leaf = position.leaf / kLimbLeaves * kLimbLeaves + item % kLimbLeaves;
  }
  const bool traced = batch.signing && leaf == position.leaf;
  position.leaf = leaf;
  Node* trace =
      S::nodes(batch.trace) + job_index * batch.trace_nodes() + layer_chain * kChainValues;
  const Node end = S::secret_chain(job.key, position.address(kWotsHash, layer_chain % S::kChains),
                                   kWotsPrf, kChainSteps, [&](const Node& value) {
                                     if (traced) *trace++ = value;
                                   });
  if (!built) return;
  uint32_t* out = batch.chain_ends + job_index * batch.chain_end_nodes() * S::kWords +
                  (layer_chain * S::kWords << params.tree_height) + leaf;
  HG_UNROLL
  for (int i = 0; i < S::kWords; ++i) out[i << params.tree_height] = end.word[i];
}

// A node of any tree of the batch, found from its index among all nodes of its height.
template <class S>
struct TreeNode {
  uint32_t job_index, layer, height, index;

  HG_INLINE TreeNode(const Batch& batch, uint32_t node_height, uint32_t batch_index)
      : height(node_height) {
    const uint32_t bits = batch.params.tree_height - height;
    const uint32_t in_batch = (batch_index >> bits) / batch.built_layers;
    job_index = own_job(batch, in_batch);
    layer = (batch_index >> bits) - in_batch * batch.built_layers;
    index = batch_index & ((1U << bits) - 1);
  }
  HG_INLINE bool wanted(const Batch& batch) const {
    const DeviceJob& job = batch.jobs[job_index];
    if (!job.staged.builds_limb(layer)) return layer < job.staged.built_layers;
    const uint32_t limb = job.bottom.above(batch.params, layer).leaf / kLimbLeaves;
    return height < kCrownHeight && (index << height) / kLimbLeaves == limb;
  }
  HG_INLINE typename S::Node& stored(const Batch& batch) const {
    return built_tree<S>(batch, job_index, layer)[batch.params.node_position(height, index)];
  }
};

template <class S, class Row>
HG_INLINE void build_xmss_block(const Batch& batch, uint32_t block, Row& row) {
  using Node = typename S::Node;
  const Params& params = batch.params;
  const uint32_t first = block * kBlockThreads;
  const uint32_t count = min(kBlockThreads, batch_leaves(batch) - first);
  if (own_thread() < count) {
    const TreeNode<S> leaf(batch, 0, first + own_thread());
    Node node{};
    if (leaf.wanted(batch)) {
      const DeviceJob& job = batch.jobs[leaf.job_index];
      Position position = job.bottom.above(params, leaf.layer);
      position.leaf = leaf.index;
      const uint32_t* ends =
          batch.chain_ends + leaf.job_index * batch.chain_end_nodes() * S::kWords +
          (leaf.layer * S::kChains * S::kWords << params.tree_height) + leaf.index;
      node = S::hash_many(job.key, position.address(kWotsPublicKey), ends, params.leaves(),
                          S::kChains);
      leaf.stored(batch) = node;
    }
    row.put(own_thread(), node);
  }
  row.reduce(count, min(params.tree_height, kBlockLevels),
             [&](uint32_t height, uint32_t i, const Node& left, const Node& right) {
               const TreeNode<S> parent(batch, height, (first >> height) + i);
               if (!parent.wanted(batch)) return Node{};
               const DeviceJob& job = batch.jobs[parent.job_index];
               const Position position = job.bottom.above(params, parent.layer);
               return parent.stored(batch) = S::hash_pair(
                          job.key, position.address(kXmssTree, height, parent.index), left, right);
             });
}

}  // namespace
}  // namespace hashgrove::gpu
