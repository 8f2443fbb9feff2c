// Whole XMSS trees (FIPS 205, algorithm 9), split into tasks that any thread may run. Lanes are
// filled across trees, which may belong to different keys.
#pragma once

#include <vector>

#include "cpu/slh_dsa/wots.h"

namespace hashgrove::cpu {

class XmssForest {
 public:
  struct Tree {
    const KeyState* key;
    Position position;  // its leaf is the one that will sign
  };

  // The signing leaves keep their chains in `trace`, if there is one.
  XmssForest(const Context& context, std::span<const Tree> trees, std::span<Row> trace = {});
  XmssForest(const XmssForest&) = delete;
  XmssForest& operator=(const XmssForest&) = delete;

  size_t leaf_tasks() const { return (leaves_.size() + kLanes - 1) / kLanes; }
  void build_leaves(size_t task);

  // After all the leaf tasks.
  size_t level_tasks() const { return (trees_.size() + trees_per_task() - 1) / trees_per_task(); }
  void build_levels(size_t task);

  // Laid out as Params::node_position says.
  uint32_t* nodes(size_t tree) { return &nodes_[tree * params_.tree_nodes() * params_.words()]; }
  void sign_from_trace(size_t tree, const uint32_t* message, uint8_t* signature) const;

 private:
  size_t trees_per_task() const { return params_.tree_height > 4 ? 1 : kMaxLayers; }
  Row* trace(size_t task) const {
    const size_t first = task * wots_trace_rows(params_);
    return first < trace_.size() ? &trace_[first] : nullptr;
  }

  const Context& context_;
  const Params& params_;
  std::span<const Tree> trees_;
  std::vector<uint32_t> nodes_;
  std::vector<WotsKey> leaves_;  // the signing leaves first, so that few tasks are traced
  std::span<Row> trace_;
};

inline const uint32_t* tree_root(const Params& params, const uint32_t* nodes) {
  return nodes + size_t{params.tree_nodes() - 1} * params.words();
}

}  // namespace hashgrove::cpu
