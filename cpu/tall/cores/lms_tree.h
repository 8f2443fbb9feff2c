// The leaves and parents of an LMS tree (RFC 8554, sections 4.3 and 5.3, and appendix A).
#pragma once

#include "cpu/tall/cores/hashes.h"
#include "cpu/tall/tree.h"

namespace hashgrove::tall {
namespace {

template <class H, int Words>
struct LmsTree {
  using Hash = H;
  using Word = typename H::Word;
  using Node = NodeOf<Word, Words>;

  static HG_INLINE Node leaf(const TreePublic& tree, const TreeSecret& secret, Word q) {
    typename H::Memory memory;
    auto key = start<typename H::Stream>(memory, tree, q, kPublicKey);
    Node node;
    HG_NO_UNROLL
    for (uint32_t i = 0; i < tree.chains; ++i) {
      HG_UNROLL
      for (int w = 0; w < Words; ++w) node.word[w] = Word{} + secret.seed[w];
      // The secret is derived as by a step whose j is 0xff.
      HG_NO_UNROLL
      for (uint32_t step = 0; step <= tree.steps; ++step) {
        typename H::Memory step_memory;
        auto input = start<Step>(step_memory, tree, q, i);
        input.number((step - 1) & 0xff, 1);
        input.node(node);
        input.finish(node);
      }
      key.node(node);
    }
    key.finish(node);
    auto input = start<typename H::Stream>(memory, tree, q + (1U << tree.height), kLeaf);
    input.node(node);
    input.finish(node);
    return node;
  }

  static HG_INLINE Node parent(const TreePublic& tree, const Node& left, const Node& right,
                               uint32_t level, Word index) {
    typename H::Memory memory;
    auto input =
        start<typename H::Stream>(memory, tree, index + (1U << (tree.height - level)), kInterior);
    input.node(left);
    input.node(right);
    Node node;
    input.finish(node);
    return node;
  }

 protected:
  static constexpr uint32_t kPublicKey = 0x8080, kLeaf = 0x8282, kInterior = 0x8383;
  using Step = typename H::template Fast<23 + 4 * Words, word_range(5, 5 + Words)>;

  template <class Sink, class Value>
  static HG_INLINE Input<H, Sink> start(typename H::Memory& memory, const TreePublic& tree,
                                        Word q_or_r, Value chain_or_domain) {
    Input<H, Sink> input(Sink(memory, nullptr, false));
    input.template words<4>(tree.seed);
    input.number(q_or_r);
    input.number(chain_or_domain, 2);
    return input;
  }
};

}  // namespace
}  // namespace hashgrove::tall
