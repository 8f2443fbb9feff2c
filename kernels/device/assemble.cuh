// A block finishes one job: the last hashes, the copies into the cache, and the signature, which
// it writes straight to host memory. For a checked job it has a second row of threads, which do the
// same with the second copy, but only sum up the signature that they would write.
#pragma once

#include "kernels/device/xmss.cuh"

namespace hashgrove::gpu {
namespace {

constexpr uint32_t kAssembleThreads = 256;  // in a row, or half as many
static_assert(kMaxLayers < kWarpThreads &&
                  kWarpThreads + kMaxCachedLayers * kMaxTreeHeight <= kAssembleThreads / 2,
              "a warp for the roots, and a thread for each cached level");

template <class S>
class Assembler {
 public:
  using Node = typename S::Node;

  HG_INLINE Assembler(const Batch& batch, uint32_t job)
      : batch_(batch),
        params_(batch.params),
        in_batch_(job),
        job_index_(own_job(batch, job)),
        job_(batch.jobs[job_index_]) {}

  HG_INLINE void finish_tree_job() const {
    __shared__ Roots roots;
    if (own_thread() == 0) roots[own_copy()][0] = finish_tree(0);
    __syncthreads();
    if (!copies_agree(roots, 1)) return;
    if (own_copy() == 0) copy_to_cache(0, job_.staged.cache[0]);
    if (own_thread() == 0) report(roots[own_copy()][0]);
  }

  // Nothing leaves the card if the copies' roots differ, or if a cached path fails its check.
  HG_INLINE void finish_signature() const {
    __shared__ Roots roots;
    __shared__ unsigned long long sum;
    Node* messages = roots[own_copy()];
    const uint32_t turned = turned_thread(kAssembleThreads) & (blockDim.x - 1);
    bool sound = true;
    if (turned >= kWarpThreads) {
      sound = cached_level_is_sound(messages, turned - kWarpThreads);
    } else if (turned == kWarpThreads - 1) {
      messages[0] = *S::nodes(batch_.jobs[job_index_].fors_public_key);
      if (own_copy() != 0) sum = 0;
    } else if (job_.staged.builds_whole(turned)) {
      messages[turned + 1] = finish_tree(turned);
    }
    const bool all_sound = __syncthreads_and(sound) != 0;
    if (!copies_agree(roots, params_.layers + 1) || !all_sound) return;
    if (own_copy() == 0) {
      write_body(messages);
      for (uint32_t layer = 0; layer < job_.staged.built_layers; ++layer)
        copy_to_cache(layer, cache_entry(layer));
    } else {
      sum_body(messages, sum);
    }
    if (turned == 0) report(messages[params_.layers]);
    if (batch_.copies == 1) return;
    __syncthreads();
    if (own_copy() != 0 && turned == 0) batch_.checks[in_batch_].body_sum = sum;
  }

 private:
  // Of each copy: the FORS public key and each layer's root, or the root of a tree job.
  using Roots = Node[2][kMaxLayers + 1];

  static HG_INLINE bool same(const Node& a, const Node& b) {
    uint32_t difference = 0;
    HG_UNROLL
    for (int i = 0; i < S::kWords; ++i) difference |= a.word[i] ^ b.word[i];
    return difference == 0;
  }

  // The whole block calls it, and both rows compare.
  HG_INLINE bool copies_agree(const Roots& roots, uint32_t count) const {
    if (batch_.copies == 1) return true;
    const uint32_t i = own_thread();
    if (__syncthreads_and(i >= count || same(roots[0][i], roots[1][i])) == 0) return false;
    if (own_copy() != 0 && i == 0) batch_.checks[in_batch_].roots_agree = 1;
    return true;
  }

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
    Node* nodes = built_tree<S>(batch_, job_index_, layer);
    const Position position = job_.bottom.above(params_, layer);
    for (uint32_t height = kBlockLevels + 1; height <= params_.tree_height; ++height) {
      for (uint32_t i = 0; i < params_.leaves() >> height; ++i) {
        const Node* children = nodes + params_.node_position(height - 1, 2 * i);
        nodes[params_.node_position(height, i)] = S::hash_pair(
            job_.key, position.address(kXmssTree, height, i), children[0], children[1]);
      }
    }
    return nodes[params_.tree_nodes() - 1];
  }

  // One step of the path through a cached tree or crown: the children must give the stored parent,
  // which at the last step is the very root that gets signed. So the steps run side by side.
  HG_INLINE bool cached_level_is_sound(Node* messages, uint32_t item) const {
    const uint32_t depth = item / params_.tree_height;
    const uint32_t height = item % params_.tree_height + 1;
    const uint32_t layer = params_.layers - 1 - depth;
    if (depth >= params_.layers || job_.staged.builds_whole(layer)) return true;
    const Position position = job_.bottom.above(params_, layer);
    const uint32_t index = position.leaf >> height;
    const Node stored = tree_node(layer, height, index);
    if (height == params_.tree_height) messages[layer + 1] = stored;
    const Node parent = S::hash_pair(job_.key, position.address(kXmssTree, height, index),
                                     tree_node(layer, height - 1, 2 * index),
                                     tree_node(layer, height - 1, 2 * index + 1));
    return same(parent, stored);
  }

  HG_INLINE void report(const Node& root) const {
    JobResult& result =
        own_copy() == 0 ? batch_.results[in_batch_] : batch_.checks[in_batch_].result;
    *S::nodes(result.root) = S::wire(root);
  }

  HG_INLINE void copy_to_cache(uint32_t layer, uint32_t* entry) const {
    if (entry == nullptr || job_.staged.builds_limb(layer)) return;
    const uint32_t lowest = job_.staged.lowest_cached_height(layer);
    const Node* nodes = built_tree<S>(batch_, job_index_, layer) + params_.node_position(lowest, 0);
    for (uint32_t i = own_thread(); i < params_.nodes_from(lowest); i += blockDim.x)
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

  struct alignas(alignof(Node)) Piece {
    uint32_t word[alignof(Node) / 4];
  };

  // Neighbouring threads take neighbouring pieces, so that the bus carries whole lines.
  template <class Visit>
  HG_INLINE void for_each_piece(const Node* messages, Visit visit) const {
    constexpr uint32_t kPieces = sizeof(Node) / sizeof(Piece);
    HG_NO_UNROLL
    for (uint32_t i = own_thread(); i < params_.body_nodes() * kPieces; i += blockDim.x) {
      Piece piece = reinterpret_cast<const Piece*>(&body_node(messages, i / kPieces))[i % kPieces];
      HG_UNROLL
      for (uint32_t& word : piece.word) word = wire_word(S::kFamily, word);
      visit(i, piece);
    }
  }

  HG_INLINE void write_body(const Node* messages) const {
    auto* out =
        reinterpret_cast<Piece*>(S::nodes(batch_.bodies) + in_batch_ * params_.body_nodes());
    for_each_piece(messages, [&](uint32_t i, const Piece& piece) { out[i] = piece; });
  }

  HG_INLINE void sum_body(const Node* messages, unsigned long long& total) const {
    constexpr uint32_t kWords = sizeof(Piece) / 4;
    unsigned long long sum = 0;
    for_each_piece(messages, [&](uint32_t i, const Piece& piece) {
      HG_UNROLL
      for (uint32_t j = 0; j < kWords; ++j) sum += body_term(i * kWords + j, piece.word[j]);
    });
    HG_UNROLL
    for (int distance = 16; distance != 0; distance /= 2)
      sum += __shfl_xor_sync(~0U, sum, distance);
    if (own_thread() % kWarpThreads == 0) atomicAdd(&total, sum);
  }

  const Batch& batch_;
  const Params& params_;
  uint32_t in_batch_;
  uint32_t job_index_;  // of this thread's copy
  const DeviceJob& job_;
};

}  // namespace
}  // namespace hashgrove::gpu
