// One-time keys with a chain in each lane, where the trees' own code has a whole key in each.
#pragma once

#include "cpu/tall/cores/subtree.h"
#include "cpu/tall/lanes/kernels.h"

namespace hashgrove::tall {
namespace {

// Each has secret(), the start of a chain, and step().
template <class Shape>
struct Chains;

template <class H, int Words>
struct Chains<LmsTree<H, Words>> : LmsTree<H, Words> {
  using Base = LmsTree<H, Words>;
  using Word = typename Base::Word;
  using Node = typename Base::Node;

  static HG_INLINE Node secret(const Tree& tree, const OneTimeKey& key, Word chain) {
    Node node;
    HG_UNROLL
    for (int i = 0; i < Words; ++i) node.word[i] = Word{} + tree.secret.seed[i];
    step(tree.known, key, chain, Word{} + 0xffU, node);
    return node;
  }

  static HG_INLINE void step(const TreePublic& tree, const OneTimeKey& key, Word chain, Word j,
                             Node& node) {
    typename H::Memory memory;
    auto input = Base::template start<typename H::Stream>(memory, tree, Word{} + key.leaf, chain);
    input.number(j, 1);
    input.node(node);
    input.finish(node);
  }
};

template <class H, int Words>
struct Chains<WotsTree<H, Words>> : WotsTree<H, Words> {
  using Base = SlhDsaHashes<H, Words>;
  using Word = typename Base::Word;
  using Node = typename Base::Node;

  static HG_INLINE Node secret(const Tree& tree, const OneTimeKey& key, Word chain) {
    Node node = Base::secret_node(tree.secret);
    step(tree.known, key, chain, Word{}, node, kWotsPrf);
    return node;
  }

  static HG_NOINLINE void step(const TreePublic& tree, const OneTimeKey& key, Word chain, Word j,
                               Node& node, uint32_t type = kWotsHash) {
    typename H::Memory memory;
    auto input = Base::template start<H, typename H::Stream>(memory, tree, type, key.leaf, chain);
    input.number(j);
    input.node(node);
    input.finish(node);
  }
};

template <class H, int Words>
struct Chains<XmssTree<H, Words>> : XmssTree<H, Words> {
  using Base = XmssTree<H, Words>;
  using Word = typename Base::Word;
  using Node = typename Base::Node;
  using Stream = typename H::Stream;

  struct Place {
    const OneTimeKey& key;
    uint32_t type;
    Word chain_or_level;
    Word step_or_index;

    template <class AnyInput>
    HG_INLINE void write(AnyInput& input, Word key_and_mask) const {
      input.number(key.layer);
      input.number(static_cast<uint32_t>(key.tree >> 32));
      input.number(static_cast<uint32_t>(key.tree));
      input.number(type);
      input.number(key.leaf);
      input.number(chain_or_level);
      input.number(step_or_index);
      input.number(key_and_mask);
    }
  };

  static HG_INLINE Node secret(const Tree& tree, const OneTimeKey& key, Word chain) {
    typename H::Memory memory;
    auto input =
        Base::template start<Stream>(memory, Base::kPrfKeygen, tree.secret.seed, tree.secret.state);
    input.template words<Words>(tree.known.seed);
    Place{key, Base::kOts, chain, Word{}}.write(input, Word{});
    Node node;
    input.finish(node);
    return node;
  }

  static HG_INLINE void step(const TreePublic& tree, const OneTimeKey& key, Word chain, Word j,
                             Node& node) {
    const Place place{key, Base::kOts, chain, j};
    Node parts[2];
    HG_NO_UNROLL
    for (uint32_t i = 0; i < 2; ++i) parts[i] = Base::template prf<Stream>(tree, place, Word{} + i);
    typename H::Memory memory;
    auto input = Base::template start<Stream>(memory, Base::kF, parts[0].word);
    input.node(Base::masked(node, parts[1]));
    input.finish(node);
  }

  // In the L-tree. The result replaces `right`.
  static HG_INLINE void join(const TreePublic& tree, const OneTimeKey& key, uint32_t level,
                             Word index, const Node& left, Node& right) {
    Base::rand_hash(tree, Place{key, Base::kLTree, Word{} + level, index}, left, right);
  }
};

}  // namespace
}  // namespace hashgrove::tall
