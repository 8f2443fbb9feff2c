// The TreeKernel of kernels.h, for any word type.
#pragma once

#include "cpu/tall/cores/subtree.h"
#include "cpu/tall/lanes/kernels.h"

namespace hashgrove::tall {
namespace {

// A word, as the numbers in its lanes.
template <class Hash>
struct Lanes {
  using Word = typename Hash::Word;
  std::conditional_t<sizeof(Word) == 4 * Hash::kWidth, uint32_t, uint64_t> lane[Hash::kWidth];

  HG_INLINE Word word() const { return __builtin_bit_cast(Word, *this); }

  // From and to four bytes of a node.
  HG_INLINE void load(uint32_t place, const uint8_t* in) {
    uint32_t bytes = 0;
    __builtin_memcpy(&bytes, in, 4);
    lane[place] = wire(bytes);
  }
  HG_INLINE void store(uint32_t place, uint8_t* out) const {
    const uint32_t bytes = wire(static_cast<uint32_t>(lane[place]));
    __builtin_memcpy(out, &bytes, 4);
  }
  static HG_INLINE uint32_t wire(uint32_t x) { return Hash::kSha2 ? __builtin_bswap32(x) : x; }
};

// Lanes past `count` take the first node again.
template <class Hash>
[[gnu::noinline]] void load_nodes(const uint8_t* in, size_t stride, uint32_t count, size_t words,
                                  uint32_t swap, typename Hash::Word* node) {
  for (size_t i = 0; i < words; ++i) {
    Lanes<Hash> lanes;
    for (uint32_t lane = 0; lane < Hash::kWidth; ++lane)
      lanes.load(lane ^ swap, in + (lane < count ? lane * stride : 0) + 4 * i);
    node[i] = lanes.word();
  }
}

template <class Hash>
[[gnu::noinline]] void store_nodes(const typename Hash::Word* node, uint32_t count, size_t words,
                                   uint32_t swap, uint8_t* out) {
  for (size_t i = 0; i < words; ++i) {
    const auto lanes = __builtin_bit_cast(Lanes<Hash>, node[i]);
    for (uint32_t lane = 0; lane < Hash::kWidth && lane < count; ++lane)
      lanes.store(lane ^ swap, out + 4 * (lane * words + i));
  }
}

template <class Shape>
[[gnu::noinline]] void run_shape(const Tree& tree, NodeRange nodes, uint32_t levels,
                                 const uint8_t* sources, uint8_t* out) {
  using Hash = typename Shape::Hash;
  using Node = typename Shape::Node;
  constexpr size_t kWords = sizeof(Node) / sizeof(typename Shape::Word);
  // A copy, which the compiler knows that no store changes.
  const TreePublic known = tree.known;
  const size_t stride = 4 * kWords << levels;
  const uint32_t swap = tree.lane_swap % Hash::kWidth;
  for (uint32_t done = 0; done < nodes.count; done += Hash::kWidth) {
    Lanes<Hash> indices;
    for (uint32_t lane = 0; lane < Hash::kWidth; ++lane) {
      indices.lane[lane ^ swap] = (nodes.first + done + lane) << levels;
    }
    const typename Shape::Word first = indices.word();
    const auto source = [&](uint32_t i) __attribute__((always_inline)) {
      if (sources == nullptr) return Shape::leaf(known, tree.secret, first + i);
      Node node;
      load_nodes<Hash>(sources + done * stride + 4 * kWords * i, stride, nodes.count - done, kWords,
                       swap, node.word);
      return Node(node);
    };
    const Node root = subtree_root<Shape>(known, nodes.level - levels, first, levels, source, 0,
                                          [](uint32_t, Node&, Node&) {});
    store_nodes<Hash>(root.word, nodes.count - done, kWords, swap, out + 4 * kWords * done);
  }
}

template <class Hash>
void run_tree(const Tree& tree, NodeRange nodes, uint32_t levels, const uint8_t* sources,
              uint8_t* out) {
  visit_shape<Hash>(
      tree, [&](auto shape) { run_shape<decltype(shape)>(tree, nodes, levels, sources, out); });
}

}  // namespace
}  // namespace hashgrove::tall
