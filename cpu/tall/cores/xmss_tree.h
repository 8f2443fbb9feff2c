// The leaves and parents of an XMSS tree (RFC 8391, sections 3.1 and 4.1, with the secrets of
// SP 800-208).
#pragma once

#include "cpu/tall/cores/hashes.h"
#include "cpu/tall/tree.h"

namespace hashgrove::tall {
namespace {

template <class H, int Words>
struct XmssTree {
  using Hash = H;
  using Word = typename H::Word;
  using Node = NodeOf<Word, Words>;

  // The L-tree grows as the chains end: a node waits until its right neighbour is made, and the
  // last one rises past the levels where it has none on its left.
  static HG_INLINE Node leaf(const TreePublic& tree, const TreeSecret& secret, Word index) {
    Node waiting[kLTreeLevels];
    Node node{};
    HG_NO_UNROLL
    for (uint32_t i = 0; i < tree.chains; ++i) {
      node = chain_end(tree, secret, index, i);
      HG_NO_UNROLL
      for (uint32_t level = 0; level < kLTreeLevels; ++level) {
        if ((i >> level & 1) != 0) {
          rand_hash(tree, Address{kLTree, index, level, Word{} + (i >> (level + 1))},
                    waiting[level], node);
        } else if (i + 1 != tree.chains) {
          waiting[level] = node;
          break;
        }
      }
    }
    return node;
  }

  static HG_INLINE Node parent(const TreePublic& tree, const Node& left, Node right, uint32_t level,
                               Word index) {
    rand_hash(tree, Address{kHashTree, Word{}, level - 1, index}, left, right);
    return right;
  }

 protected:
  static constexpr uint32_t kF = 0, kH = 1, kPrf = 3, kPrfKeygen = 4;
  static constexpr uint32_t kOts = 0, kLTree = 1, kHashTree = 2;
  static constexpr uint32_t kLTreeLevels = 7;

  // A function's number and its key start every input. For SHA-256 at n = 32 they fill a block, and
  // the state after it is known wherever the key is a seed.
  static constexpr int kNumberWords = Words == 8 ? 8 : 1;
  static constexpr int kKeyEnd = kNumberWords + Words;
  static constexpr bool kResumes = H::kSha2 && Words == 8;
  static constexpr int kAddressEnd = (kResumes ? 0 : kKeyEnd) + 8;
  using Stream = typename H::Stream;
  using PrfStep =
      typename H::template Fast<4 * kAddressEnd, word_range(kAddressEnd - 2, kAddressEnd - 1), 3>;
  using FStep = typename H::template Fast<4 * (kKeyEnd + Words),
                                          word_range(kNumberWords, kKeyEnd + Words - 1), 3>;

  struct Address {
    uint32_t type;
    Word leaf;
    uint32_t chain_or_level;
    Word step_or_index;

    template <class AnyInput>
    HG_INLINE void write(AnyInput& input, Word key_and_mask) const {
      input.template zero_words<3>();
      input.number(type);
      input.number(leaf);
      input.number(chain_or_level);
      input.number(step_or_index);
      input.number(key_and_mask);
    }
  };

  template <class Sink, class Value>
  static HG_INLINE Input<H, Sink> start(typename H::Memory& memory, uint32_t function,
                                        const Value* key, const uint32_t* state = nullptr) {
    const bool resumed = kResumes && function >= kPrf;
    Input<H, Sink> input(Sink(memory, state, resumed));
    if (!resumed) {
      input.template zero_words<kNumberWords - 1>();
      input.number(function);
      input.template words<Words>(key);
    }
    return input;
  }

  template <class Sink, class AnyAddress>
  static HG_INLINE Node prf(const TreePublic& tree, const AnyAddress& address, Word key_and_mask) {
    typename H::Memory memory;
    auto input = start<Sink>(memory, kPrf, tree.seed, tree.state);
    address.write(input, key_and_mask);
    Node out;
    input.finish(out);
    return out;
  }

  static HG_INLINE Node masked(Node node, const Node& mask) {
    HG_UNROLL
    for (int i = 0; i < Words; ++i) node.word[i] ^= mask.word[i];
    return node;
  }

  static HG_INLINE Node chain_end(const TreePublic& tree, const TreeSecret& secret, Word index,
                                  uint32_t chain) {
    Address address{kOts, index, chain, Word{}};
    Node node;
    typename H::Memory memory;
    auto keygen = start<Stream>(memory, kPrfKeygen, secret.seed, secret.state);
    keygen.template words<Words>(tree.seed);
    address.write(keygen, Word{});
    keygen.finish(node);
    HG_NO_UNROLL
    for (uint32_t step = 0; step < tree.steps; ++step) {
      address.step_or_index = Word{} + step;
      // One copy of the rounds makes the mask, and then the key.
      Node key{};
      HG_NO_UNROLL
      for (int turn = 1; turn >= 0; --turn) {
        key = prf<PrfStep>(tree, address, Word{} + static_cast<uint32_t>(turn));
        if (turn != 0) node = masked(node, key);
      }
      typename H::Memory step_memory;
      auto input = start<FStep>(step_memory, kF, key.word);
      input.node(node);
      input.finish(node);
    }
    return node;
  }

  // Algorithm 7. The result replaces `right`.
  template <class AnyAddress>
  static HG_NOINLINE void rand_hash(const TreePublic& tree, const AnyAddress& address,
                                    const Node& left, Node& right) {
    Node parts[3];
    HG_NO_UNROLL
    for (uint32_t i = 0; i < 3; ++i) parts[i] = prf<Stream>(tree, address, Word{} + i);
    typename H::Memory memory;
    auto input = start<Stream>(memory, kH, parts[0].word);
    input.node(masked(left, parts[1]));
    input.node(masked(right, parts[2]));
    input.finish(right);
  }
};

}  // namespace
}  // namespace hashgrove::tall
