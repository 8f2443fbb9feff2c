// The leaves and parents of SP 800-230's trees (FIPS 205, algorithms 6, 9 and 15). There is one
// layer, so an address's layer and tree are zero.
#pragma once

#include "cpu/core/spec/address.h"
#include "cpu/tall/cores/hashes.h"
#include "cpu/tall/tree.h"

namespace hashgrove::tall {
namespace {

template <class H, int Words>
struct SlhDsaHashes {
  using Hash = H;
  using Word = typename H::Word;
  using Node = NodeOf<Word, Words>;
  // For H and T.
  using Wide = std::conditional_t<Words == 4, H, typename H::Wide>;

  // F, PRF or H, where SHA-256's words from `First` to `Last` vary.
  template <int Nodes, int First, int Last = (5 + Nodes * Words)>
  using Fast = typename H::template Fast<22 + 4 * Nodes * Words, word_range(First, Last)>;

  // PK.seed, and all of the address but its last field.
  template <class Function, class Sink, class Keypair, class Value>
  static HG_INLINE Input<Function, Sink> start(typename Function::Memory& memory,
                                               const TreePublic& tree, uint32_t type,
                                               Keypair keypair, Value chain_or_height) {
    Input<Function, Sink> input(
        Sink(memory, std::is_same_v<Function, H> ? tree.state : tree.wide_state, true));
    if constexpr (!H::kSha2) input.template words<Words>(tree.seed);
    input.template zero_words<H::kSha2 ? 2 : 4>();
    input.number(type, H::kSha2 ? 2 : 4);
    input.number(keypair);
    input.number(chain_or_height);
    return input;
  }

  template <class Sink>
  static HG_INLINE Node pair(const TreePublic& tree, uint32_t type, uint32_t keypair,
                             uint32_t level, Word index, const Node& left, const Node& right) {
    typename Wide::Memory memory;
    auto input = start<Wide, Sink>(memory, tree, type, keypair, level);
    input.number(index);
    input.node(left);
    input.node(right);
    Node node;
    input.finish(node);
    return node;
  }

  static HG_INLINE Node secret_node(const TreeSecret& secret) {
    Node node;
    HG_UNROLL
    for (int i = 0; i < Words; ++i) node.word[i] = Word{} + secret.seed[i];
    return node;
  }
};

template <class H, int Words>
struct WotsTree : SlhDsaHashes<H, Words> {
  using Base = SlhDsaHashes<H, Words>;
  using Word = typename Base::Word;
  using Node = typename Base::Node;
  using Wide = typename Base::Wide;

  static HG_INLINE Node leaf(const TreePublic& tree, const TreeSecret& secret, Word index) {
    typename Wide::Memory memory;
    auto key =
        Base::template start<Wide, typename Wide::Stream>(memory, tree, kWotsPublicKey, index, 0U);
    key.number(0U);
    Node node;
    HG_NO_UNROLL
    for (uint32_t chain = 0; chain < tree.chains; ++chain) {
      node = Base::secret_node(secret);
      // PRF and F share one copy of the rounds.
      HG_NO_UNROLL
      for (int phase = 0; phase < 2; ++phase) {
        const uint32_t type = phase == 0 ? kWotsPrf : kWotsHash;
        const uint32_t steps = phase == 0 ? 1 : tree.steps;
        HG_NO_UNROLL
        for (uint32_t step = 0; step < steps; ++step) {
          typename H::Memory step_memory;
          auto input = Base::template start<H, typename Base::template Fast<1, 5>>(
              step_memory, tree, type, index, chain);
          input.number(0U, 2);
          input.number(step, 2);
          input.node(node);
          input.finish(node);
        }
      }
      key.node(node);
    }
    key.finish(node);
    return node;
  }

  static HG_INLINE Node parent(const TreePublic& tree, const Node& left, const Node& right,
                               uint32_t level, Word index) {
    return Base::template pair<typename Wide::Stream>(tree, kXmssTree, 0, level, index, left,
                                                      right);
  }
};

template <class H, int Words>
struct ForsTree : SlhDsaHashes<H, Words> {
  using Base = SlhDsaHashes<H, Words>;
  using Word = typename Base::Word;
  using Node = typename Base::Node;

  static HG_INLINE Node leaf(const TreePublic& tree, const TreeSecret& secret, Word index) {
    Node node = Base::secret_node(secret);
    apply<typename Base::template Fast<1, 4, 5>>(tree, kForsPrf, index, node);
    apply<typename Base::template Fast<1, 4>>(tree, kForsTree, index, node);
    return node;
  }

  // A third of all hashes are these, so the one that fits a block of SHA-256 has its own core.
  static HG_INLINE Node parent(const TreePublic& tree, const Node& left, const Node& right,
                               uint32_t level, Word index) {
    using Sink = std::conditional_t<H::kSha2 && Words == 4, typename Base::template Fast<2, 4>,
                                    typename Base::Wide::Stream>;
    return Base::template pair<Sink>(tree, kForsTree, tree.keypair, level, index, left, right);
  }

 private:
  template <class Sink>
  static HG_INLINE void apply(const TreePublic& tree, uint32_t type, Word index, Node& node) {
    typename H::Memory memory;
    auto input = Base::template start<H, Sink>(memory, tree, type, tree.keypair, 0U);
    input.number(index);
    input.node(node);
    input.finish(node);
  }
};

}  // namespace
}  // namespace hashgrove::tall
