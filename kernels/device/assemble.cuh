// A block finishes one job: the last hashes, the copies into the cache, and the signature, which
// it writes straight to host memory.
#pragma once

#include "kernels/device/xmss.cuh"

namespace hashgrove::gpu {
namespace {

constexpr uint32_t kAssembleThreads = 256;
static_assert(kMaxLayers <= kAssembleThreads &&
                  kMaxCachedLayers * kMaxTreeHeight <= kAssembleThreads,
              "a thread for each layer, and for each cached level");

template <class S>
class Assembler {
 public:
  using Node = typename S::Node;

  HG_INLINE Assembler(const Batch& batch, uint32_t job_index)
      : batch_(batch), params_(batch.params), job_index_(job_index), job_(batch.jobs[job_index]) {}

  HG_INLINE void finish_tree_job() const {
    if (threadIdx.x == 0) report(finish_tree(0));
    __syncthreads();
    copy_to_cache(0, job_.staged.cache[0]);
  }

  // Nothing leaves the card if a cached path fails its check.
  HG_INLINE void finish_signature() const {
    __shared__ Node messages[kMaxLayers + 1];
    const uint32_t turned = turned_thread(kAssembleThreads);
    if (turned < params_.layers) messages[turned + 1] = finish_tree(turned);
    if (turned == kAssembleThreads - 1)
      messages[0] = *S::nodes(batch_.jobs[job_index_].fors_public_key);
    __syncthreads();
    if (__syncthreads_and(cached_level_is_sound(messages, turned)) == 0) return;
    write_body(messages);
    for (uint32_t layer = 0; layer < job_.staged.built_layers; ++layer)
      copy_to_cache(layer, cache_entry(layer));
    if (turned == 0) report(messages[params_.layers]);
  }

 private:
  HG_INLINE uint32_t* cache_entry(uint32_t layer) const {
    const uint32_t depth = params_.layers - 1 - layer;
    return depth < kMaxCachedLayers ? job_.staged.cache[depth] : nullptr;
  }

  HG_INLINE const Node& tree_node(uint32_t layer, uint32_t height, uint32_t index) const {
    const uint32_t position = params_.node_position(height, index);
    const uint32_t lowest = job_.staged.lowest_cached_height(layer);
    if (job_.staged.builds_whole(layer) || height < lowest)
      return built_tree<S>(batch_, job_index_, layer)[position];
    return S::nodes(cache_entry(layer))[position - params_.node_position(lowest, 0)];
  }

  // Makes the levels that span several blocks' leaves, and returns the root.
  HG_INLINE Node finish_tree(uint32_t layer) const {
    if (job_.staged.builds_whole(layer)) {
      Node* nodes = built_tree<S>(batch_, job_index_, layer);
      const Position position = job_.bottom.above(params_, layer);
      for (uint32_t height = kBlockLevels + 1; height <= params_.tree_height; ++height) {
        for (uint32_t i = 0; i < params_.leaves() >> height; ++i) {
          const Node* children = nodes + params_.node_position(height - 1, 2 * i);
          nodes[params_.node_position(height, i)] = S::hash_pair(
              job_.key, position.address(kXmssTree, height, i), children[0], children[1]);
        }
      }
    }
    return tree_node(layer, params_.tree_height, 0);
  }

  // One step of the path through a cached tree or crown: the children must give the stored parent,
  // which at the last step is the very root that gets signed. So the steps run side by side.
  HG_INLINE bool cached_level_is_sound(const Node* messages, uint32_t item) const {
    const uint32_t depth = item / params_.tree_height;
    const uint32_t height = item % params_.tree_height + 1;
    const uint32_t layer = params_.layers - 1 - depth;
    if (depth >= params_.layers || job_.staged.builds_whole(layer)) return true;
    const Position position = job_.bottom.above(params_, layer);
    const uint32_t index = position.leaf >> height;
    const Node stored =
        height == params_.tree_height ? messages[layer + 1] : tree_node(layer, height, index);
    const Node parent = S::hash_pair(job_.key, position.address(kXmssTree, height, index),
                                     tree_node(layer, height - 1, 2 * index),
                                     tree_node(layer, height - 1, 2 * index + 1));
    uint32_t difference = 0;
    HG_UNROLL
    for (int i = 0; i < S::kWords; ++i) difference |= parent.word[i] ^ stored.word[i];
    return difference == 0;
  }

  HG_INLINE void report(const Node& root) const {
    *S::nodes(batch_.results[job_index_].root) = S::wire(root);
  }

  HG_INLINE void copy_to_cache(uint32_t layer, uint32_t* entry) const {
    if (entry == nullptr || job_.staged.builds_limb(layer)) return;
    const uint32_t lowest = job_.staged.lowest_cached_height(layer);
    const Node* nodes = built_tree<S>(batch_, job_index_, layer) + params_.node_position(lowest, 0);
    for (uint32_t i = threadIdx.x; i < params_.nodes_from(lowest); i += blockDim.x)
      S::nodes(entry)[i] = nodes[i];
  }

  HG_INLINE const Node& body_node(const Node* messages, uint32_t index) const {
    if (index < params_.wots_position(0)) {
      return S::nodes(batch_.fors_body)[job_index_ * batch_.fors_body_nodes() + index];
    }
    const uint32_t layer = (index - params_.wots_position(0)) / (S::kChains + params_.tree_height);
    const uint32_t chain = index - params_.wots_position(layer);
    if (chain < S::kChains) {
      const Node* trace = S::nodes(batch_.trace) + job_index_ * batch_.trace_nodes();
      return trace[(layer * S::kChains + chain) * kChainValues +
                   wots_digit(params_, messages[layer].word, chain)];
    }
    const uint32_t height = chain - S::kChains;
    const uint32_t leaf = job_.bottom.above(params_, layer).leaf;
    return tree_node(layer, height, (leaf >> height) ^ 1);
  }

  // Neighbouring threads write neighbouring pieces, so that the bus carries whole lines.
  HG_INLINE void write_body(const Node* messages) const {
    struct alignas(alignof(Node)) Piece {
      uint32_t word[alignof(Node) / 4];
    };
    constexpr uint32_t kPieces = sizeof(Node) / sizeof(Piece);
    auto* out =
        reinterpret_cast<Piece*>(S::nodes(batch_.bodies) + job_index_ * params_.body_nodes());
    for (uint32_t i = threadIdx.x; i < params_.body_nodes() * kPieces; i += kAssembleThreads) {
      Piece piece = reinterpret_cast<const Piece*>(&body_node(messages, i / kPieces))[i % kPieces];
      HG_UNROLL
      for (uint32_t& word : piece.word) word = wire_word(S::kFamily, word);
      out[i] = piece;
    }
  }

  const Batch& batch_;
  const Params& params_;
  uint32_t job_index_;
  const DeviceJob& job_;
};

}  // namespace
}  // namespace hashgrove::gpu
