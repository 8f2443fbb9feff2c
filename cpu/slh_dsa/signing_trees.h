// The trees that a digest selects. It fixes them all, so all are built at once.
#pragma once

#include "cpu/slh_dsa/fors.h"
#include "cpu/slh_dsa/xmss.h"
#include "cpu/threads/thread_pool.h"

namespace hashgrove::cpu {

// A job's key, and the leaf that signs in each layer.
struct SigningLeaves {
  explicit SigningLeaves(const Job& job) : key(key_state(job)) {
    const Params& params = *job.params;
    const Position bottom = bottom_position(params, job.input.digest);
    for (uint32_t layer = 0; layer < params.layers; ++layer)
      trees[layer] = {&key, bottom.above(params, layer)};
  }
  SigningLeaves(const SigningLeaves&) = delete;
  SigningLeaves& operator=(const SigningLeaves&) = delete;

  Wiped<KeyState> key;
  XmssForest::Tree trees[kMaxLayers] = {};
};

// The FORS trees and the lowest `layers` XMSS trees, as tasks like those of an XmssForest.
class SigningTrees {
 public:
  SigningTrees(const Context& context, const SigningLeaves& leaves, const uint8_t* digest,
               uint32_t layers, std::span<Row> trace, uint8_t* fors_signature)
      : traced_layers_(trace.empty() ? 0 : layers),
        forest_(context, std::span(leaves.trees).first(layers), trace),
        fors_(context, leaves.key, digest, fors_signature) {}

  size_t leaf_tasks() const { return forest_.leaf_tasks() + fors_.subtree_tasks(); }
  void build_leaves(size_t task) {
    if (task < forest_.leaf_tasks()) return forest_.build_leaves(task);
    fors_.build_subtrees(task - forest_.leaf_tasks());
  }

  size_t level_tasks() const { return 1 + forest_.level_tasks(); }
  void build_levels(size_t task) {
    if (task != 0) return forest_.build_levels(task - 1);
    fors_.finish(fors_public_key_);
  }

  XmssForest& forest() { return forest_; }
  uint32_t* fors_public_key() { return fors_public_key_; }
  // The layers below this can sign from their traces.
  uint32_t traced_layers() const { return traced_layers_; }

 private:
  uint32_t traced_layers_;
  XmssForest forest_;
  ForsSigner fors_;
  uint32_t fors_public_key_[kMaxWords] = {};
};

// Runs the tasks of one computation, or of two at once, so that idle cores take a share of both.
template <class Trees>
void build_trees(ThreadPool& pool, Trees& first, Trees* second = nullptr) {
  const auto run = [&](size_t (Trees::*count)() const, void (Trees::*task)(size_t)) {
    const size_t split = (first.*count)();
    pool.parallel_for(split + (second != nullptr ? (second->*count)() : 0),
                      [&](size_t i) { i < split ? (first.*task)(i) : (second->*task)(i - split); });
  };
  run(&Trees::leaf_tasks, &Trees::build_leaves);
  run(&Trees::level_tasks, &Trees::build_levels);
}

}  // namespace hashgrove::cpu
