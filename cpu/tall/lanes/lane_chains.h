// The ChainKernel of kernels.h for any word type, and the table that an instruction set's file
// instantiates.
#pragma once

#include "cpu/tall/lanes/chain_steps.h"
#include "cpu/tall/lanes/lane_trees.h"

namespace hashgrove::tall {
namespace {

template <class Shape>
class LaneChains {
 public:
  [[gnu::noinline]] static void run(const Tree& tree, const ChainJob& job) {
    for (uint32_t done = 0; job.from_secret && done < tree.known.chains; done += kWidth) {
      const Node secret = Steps::secret(tree, job.key, from(done));
      store_nodes<Hash>(secret.word, tree.known.chains - done, kWords, 0,
                        job.nodes + done * kBytes);
    }
    walk(tree.known, job);
    if constexpr (std::is_same_v<Shape, XmssTree<Hash, kWords>>) {
      if (!job.from_secret) l_tree(tree.known, job);
    }
  }

 private:
  using Steps = Chains<Shape>;
  using Hash = typename Shape::Hash;
  using Word = typename Shape::Word;
  using Node = typename Shape::Node;
  static constexpr uint32_t kWidth = Hash::kWidth;
  static constexpr size_t kWords = sizeof(Node) / sizeof(Word);
  static constexpr size_t kBytes = 4 * kWords;

  static HG_INLINE Word from(uint32_t first) {
    Lanes<Hash> numbers;
    for (uint32_t lane = 0; lane < kWidth; ++lane) numbers.lane[lane] = first + lane;
    return numbers.word();
  }

  // A lane takes the next chain as soon as its own has ended.
  static HG_INLINE void walk(const TreePublic known, const ChainJob job) {
    Lanes<Hash> value[kWords] = {};
    Lanes<Hash> chain{};
    Lanes<Hash> step{};
    uint32_t left[kWidth] = {};
    for (uint32_t next = 0;;) {
      uint32_t steps = UINT32_MAX;
      for (uint32_t lane = 0; lane < kWidth; ++lane) {
        if (left[lane] == 0 && next < job.count) {
          const Walk& taken = job.walks[next++];
          chain.lane[lane] = taken.chain;
          step.lane[lane] = taken.first;
          left[lane] = taken.steps;
          HG_UNROLL
          for (size_t i = 0; i < kWords; ++i)
            value[i].load(lane, job.nodes + taken.chain * kBytes + 4 * i);
        }
        if (left[lane] != 0 && left[lane] < steps) steps = left[lane];
      }
      if (steps == UINT32_MAX) return;
      auto node = __builtin_bit_cast(Node, value);
      HG_NO_UNROLL
      for (uint32_t i = 0; i < steps; ++i)
        Steps::step(known, job.key, chain.word(), step.word() + i, node);
      __builtin_memcpy(value, &node, sizeof node);
      for (uint32_t lane = 0; lane < kWidth; ++lane) {
        step.lane[lane] += steps;
        if (left[lane] == 0 || (left[lane] -= steps) != 0) continue;
        HG_UNROLL
        for (size_t i = 0; i < kWords; ++i)
          value[i].store(lane, job.nodes + chain.lane[lane] * kBytes + 4 * i);
      }
    }
  }

  // RFC 8391, algorithm 8.
  static HG_INLINE void l_tree(const TreePublic& known, const ChainJob& job) {
    for (uint32_t level = 0, count = known.chains; count > 1; ++level, count -= count / 2) {
      for (uint32_t done = 0; done < count / 2; done += kWidth) {
        Node pair[2];
        for (uint32_t i = 0; i < 2; ++i) {
          load_nodes<Hash>(job.nodes + (2 * done + i) * kBytes, 2 * kBytes, count / 2 - done,
                           kWords, 0, pair[i].word);
        }
        Steps::join(known, job.key, level, from(done), pair[0], pair[1]);
        store_nodes<Hash>(pair[1].word, count / 2 - done, kWords, 0, job.nodes + done * kBytes);
      }
      if (count % 2 == 1)
        __builtin_memcpy(job.nodes + count / 2 * kBytes, job.nodes + (count - 1) * kBytes, kBytes);
    }
  }
};

template <class Hash>
void run_chains(const Tree& tree, const ChainJob& job) {
  visit_shape<Hash>(tree, [&]<class Shape>(Shape) {
    if constexpr (requires { sizeof(Chains<Shape>); }) LaneChains<Shape>::run(tree, job);
  });
}

template <class Hash>
constexpr Kernels kernels_of() {
  return {run_tree<Hash>, run_chains<Hash>};
}

}  // namespace
}  // namespace hashgrove::tall
