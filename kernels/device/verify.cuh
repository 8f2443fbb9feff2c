// Verification (FIPS 205, algorithms 8, 11, 13 and 17). A block takes several signatures up the
// hypertree together and sorts their uneven chains by length, so that a warp's threads end
// together.
#pragma once

#include "kernels/device/suite.cuh"

namespace hashgrove::gpu {
namespace {

constexpr uint32_t kVerifyThreads = 256;

template <class S>
class Verifier {
 public:
  using Node = typename S::Node;
  static constexpr uint32_t kJobs = most_verified_by_block(4 * S::kWords);

  struct Shared {
    Node messages[kJobs];
    const uint8_t* bodies[kJobs];                    // on the card
    uint32_t values[S::kChains * S::kWords][kJobs];  // FORS roots, or chain ends
    uint16_t order[S::kChains * kJobs];
    uint32_t digit_counts[kChainValues];
    uint32_t digit_starts[kChainValues];
    uint32_t next_item;
  };
  static_assert(kMaxForsTrees <= S::kChains && kJobs <= 32);

  HG_INLINE Verifier(const Batch& batch, Shared& shared, uint32_t first, uint32_t count)
      : batch_(batch), params_(batch.params), shared_(shared), first_(first), count_(count) {}

  HG_INLINE void run() {
    fetch_bodies();
    __syncthreads();
    fors_roots();
    if (threadIdx.x < kChainValues) shared_.digit_counts[threadIdx.x] = 0;
    __syncthreads();
    if (threadIdx.x < count_) {
      shared_.messages[threadIdx.x] =
          compress(threadIdx.x, job(threadIdx.x).bottom.address(kForsRoots), params_.fors_trees);
    }
    HG_NO_UNROLL
    for (uint32_t layer = 0; layer < params_.layers; ++layer) {
      __syncthreads();
      sort_chains();
      finish_chains(layer);
      __syncthreads();
      const uint32_t member = turned_thread(kVerifyThreads, layer);
      if (member < count_) shared_.messages[member] = tree_root(member, layer);
    }
    __syncthreads();
    if (threadIdx.x < count_) {
      *S::nodes(batch_.results[first_ + threadIdx.x].root) = S::wire(shared_.messages[threadIdx.x]);
    }
  }

 private:
  // One block climbs a tree while its neighbour runs chains, and both share an instruction cache.
  static constexpr bool kCompact = !S::kShake;

  HG_INLINE const DeviceJob& job(uint32_t member) const { return batch_.jobs[first_ + member]; }

  HG_INLINE bool is_on_card(const uint8_t* body) const {
    return reinterpret_cast<uintptr_t>(body) - reinterpret_cast<uintptr_t>(batch_.fetched) <
           batch_.count * batch_.fetched_bytes();
  }

  // A warp takes a body that the host has not sent, in whole lines, and asks for several at once,
  // since each takes microseconds. Other blocks hash meanwhile.
  HG_INLINE void fetch_bodies() const {
    constexpr uint32_t kInFlight = 4;
    constexpr uint32_t kLinePieces = kBusLine / sizeof(uint4);
    HG_NO_UNROLL
    for (uint32_t member = threadIdx.x / 32; member < count_; member += kVerifyThreads / 32) {
      const uint8_t* body = job(member).staged.body;
      const uint32_t skipped = reinterpret_cast<uintptr_t>(body) % kBusLine;
      uint8_t* room = batch_.fetched + (first_ + member) * batch_.fetched_bytes();
      if (threadIdx.x % 32 == 0) shared_.bodies[member] = is_on_card(body) ? body : room + skipped;
      if (is_on_card(body)) continue;
      const auto* from = reinterpret_cast<const uint4*>(body - skipped);
      auto* to = reinterpret_cast<uint4*>(room);
      const uint32_t end =
          divide_up(skipped + params_.body_nodes() * params_.n, kBusLine) * kLinePieces;
      HG_NO_UNROLL
      for (uint32_t piece = threadIdx.x % 32; piece < end; piece += kInFlight * 32) {
        uint4 held[kInFlight];
        HG_UNROLL
        for (uint32_t i = 0; i < kInFlight; ++i) {
          if (piece + 32 * i < end) held[i] = __ldcv(from + piece + 32 * i);
        }
        HG_UNROLL
        for (uint32_t i = 0; i < kInFlight; ++i) {
          if (piece + 32 * i < end) to[piece + 32 * i] = held[i];
        }
      }
    }
  }

  // One permutation both aligns a word and puts it in the hash's byte order.
  HG_INLINE Node body(uint32_t member, uint32_t index) const {
    const uint8_t* start = shared_.bodies[member];
    __builtin_assume(__isGlobal(start));
    const uint32_t skipped = reinterpret_cast<uintptr_t>(start) % 4;
    const uint32_t* words = reinterpret_cast<const uint32_t*>(start - skipped) + index * S::kWords;
    const uint32_t order = (S::kShake ? 0x3210 : 0x0123) + skipped * 0x1111;
    Node node;
    HG_UNROLL
    for (int i = 0; i < S::kWords; ++i) node.word[i] = __byte_perm(words[i], words[i + 1], order);
    return node;
  }

  HG_INLINE void put(uint32_t member, uint32_t index, const Node& node) {
    HG_UNROLL
    for (int i = 0; i < S::kWords; ++i)
      shared_.values[index * S::kWords + i][member] = node.word[i];
  }

  HG_INLINE Node compress(uint32_t member, const Address& address, uint32_t nodes) const {
    return S::template hash_many<kCompact>(job(member).key, address, &shared_.values[0][member],
                                           kJobs, nodes);
  }

  HG_INLINE Node climb(uint32_t member, Address address, uint32_t index, Node node, uint32_t path,
                       uint32_t levels) const {
    HG_NO_UNROLL
    for (uint32_t level = 0; level < levels; ++level) {
      const Node sibling = body(member, path + level);
      const bool is_right = (index >> level & 1) != 0;
      address.chain_or_height = level + 1;
      address.step_or_index = index >> (level + 1);
      Node left;
      Node right;
      HG_UNROLL
      for (int i = 0; i < S::kWords; ++i) {
        left.word[i] = is_right ? sibling.word[i] : node.word[i];
        right.word[i] = is_right ? node.word[i] : sibling.word[i];
      }
      node = S::template hash_pair<kCompact>(job(member).key, address, left, right);
    }
    return node;
  }

  HG_INLINE void fors_roots() {
    HG_NO_UNROLL
    for (uint32_t item = threadIdx.x; item < count_ * params_.fors_trees; item += kVerifyThreads) {
      const uint32_t member = item % count_;
      const uint32_t tree = item / count_;
      const uint32_t leaf = fors_leaf(params_, job(member).staged.input.digest, tree);
      const Address address = job(member).bottom.address(kForsTree, 0, leaf);
      const uint32_t position = params_.fors_position(tree);
      Node node = body(member, position);
      S::chain(job(member).key, address, 1, node, [](const Node&) {});
      put(member, tree, climb(member, address, leaf, node, position + 1, params_.fors_height));
    }
  }

  HG_INLINE uint32_t digit(uint32_t item) const {
    return wots_digit(params_, shared_.messages[item / S::kChains].word, item % S::kChains);
  }

  // A counting sort, longest chain first.
  HG_INLINE void sort_chains() {
    const uint32_t items = count_ * S::kChains;
    for (uint32_t item = threadIdx.x; item < items; item += kVerifyThreads) {
      atomicAdd(&shared_.digit_counts[digit(item)], 1);
    }
    __syncthreads();
    if (threadIdx.x < kChainValues) {
      uint32_t start = 0;
      for (uint32_t i = 0; i < threadIdx.x; ++i) start += shared_.digit_counts[i];
      shared_.digit_starts[threadIdx.x] = start;
      if (threadIdx.x == 0) shared_.next_item = 0;
    }
    __syncthreads();
    if (threadIdx.x < kChainValues) shared_.digit_counts[threadIdx.x] = 0;
    for (uint32_t item = threadIdx.x; item < items; item += kVerifyThreads) {
      shared_.order[atomicAdd(&shared_.digit_starts[digit(item)], 1)] = static_cast<uint16_t>(item);
    }
    __syncthreads();
  }

  // A whole warp runs to the end of its first chain, the longest. Were its threads to part, the
  // hash could not use uniform registers.
  HG_INLINE void finish_chains(uint32_t layer) {
    const uint32_t items = count_ * S::kChains;
    const uint32_t lane = threadIdx.x % 32;
    while (true) {
      const uint32_t taken = __shfl_sync(~0U, lane == 0 ? atomicAdd(&shared_.next_item, 32) : 0, 0);
      if (taken >= items) return;
      const uint32_t item = shared_.order[min(taken + lane, items - 1)];
      const uint32_t member = item / S::kChains;
      const uint32_t chain = item % S::kChains;
      const uint32_t start = digit(item);
      const Position position = job(member).bottom.above(params_, layer);
      Node node = body(member, params_.wots_position(layer) + chain);
      uint32_t step = start;
      const auto keep_end = [&](const Node& value) {
        if (step++ == kChainSteps && taken + lane < items) put(member, chain, value);
      };
      keep_end(node);
      S::chain(job(member).key, position.address(kWotsHash, chain, start),
               __shfl_sync(~0U, kChainSteps - start, 0), node, keep_end);
    }
  }

  HG_INLINE Node tree_root(uint32_t member, uint32_t layer) const {
    const Position position = job(member).bottom.above(params_, layer);
    const Node leaf = compress(member, position.address(kWotsPublicKey), S::kChains);
    return climb(member, position.address(kXmssTree), position.leaf, leaf,
                 params_.path_position(layer), params_.tree_height);
  }

  const Batch& batch_;
  const Params& params_;
  Shared& shared_;
  uint32_t first_;
  uint32_t count_;
};

}  // namespace
}  // namespace hashgrove::gpu
