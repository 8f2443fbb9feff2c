// A block hashes a row of nodes pairwise, level by level, in shared memory.
#pragma once

#include "kernels/device/suite.cuh"

namespace hashgrove::gpu {
namespace {

constexpr uint32_t kWarpThreads = 32;
constexpr uint32_t kBlockThreads = 128;

// Word by word, so that a warp reads its pairs and writes their parents without bank conflicts.
template <class S, uint32_t Capacity>
class SharedRow {
 public:
  using Node = typename S::Node;

  HG_INLINE void put(uint32_t index, const Node& node) {
    HG_UNROLL
    for (int i = 0; i < S::kWords; ++i) words_[i][index] = node.word[i];
  }

  // `parent(level, index, left, right)` makes each node, from level 1 up. The whole block calls it.
  template <class Parent>
  HG_INLINE void reduce(uint32_t count, uint32_t levels, Parent parent) {
    HG_NO_UNROLL
    for (uint32_t level = 1; level <= levels; ++level) {
      __syncthreads();
      HG_NO_UNROLL
      for (uint32_t first = 0; first < count >> level; first += kBlockThreads) {
        const uint32_t index = first + turned_thread(kBlockThreads, level);
        const bool active = index < count >> level;
        Node left{};
        Node right{};
        if (active) {
          HG_UNROLL
          for (int i = 0; i < S::kWords; ++i) {
            const uint2 pair = reinterpret_cast<const uint2*>(words_[i])[index];
            left.word[i] = pair.x;
            right.word[i] = pair.y;
          }
        }
        __syncthreads();
        if (active) put(index, parent(level, index, left, right));
      }
    }
  }

 private:
  alignas(8) uint32_t words_[S::kWords][Capacity];
};

}  // namespace
}  // namespace hashgrove::gpu
