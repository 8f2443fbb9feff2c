#include "cpu/slh_dsa/xmss.h"

#include <algorithm>

#include "cpu/core/contract/fault_injection.h"

namespace hashgrove::cpu {

XmssForest::XmssForest(const Context& context, std::span<const Tree> trees, std::span<Row> trace)
    : context_(context),
      params_(context.params),
      trees_(trees),
      nodes_(trees.size() * params_.tree_nodes() * params_.words()),
      leaves_(trees.size() * params_.leaves()),
      trace_(trace) {
  // From the top down, so that a forest without the top tree has the other leaves in places of the
  // same parity. Swapping neighbours then moves each to another lane.
  size_t next = trees.size();
  for (size_t i = trees.size(); i-- != 0;) {
    Position position = trees[i].position;
    for (position.leaf = 0; position.leaf < params_.leaves(); ++position.leaf) {
      leaves_[position.leaf == trees[i].position.leaf ? i : next++] = {
          trees[i].key, position, nodes(i) + size_t{position.leaf} * params_.words()};
    }
  }
}

void XmssForest::build_leaves(size_t task) {
  const auto rest = std::span(leaves_).subspan(task * kLanes);
  wots_public_keys(context_, rest.first(std::min<size_t>(kLanes, rest.size())), trace(task));
}

void XmssForest::build_levels(size_t task) {
  const size_t words = params_.words();
  const size_t first = task * trees_per_task();
  const size_t last = std::min(first + trees_per_task(), trees_.size());
  Hasher hasher(context_);
  PendingHashes pending(context_, hasher);
  for (uint32_t height = 1; height <= params_.tree_height; ++height) {
    for (size_t tree = first; tree < last; ++tree) {
      const uint32_t* children = nodes(tree) + params_.node_position(height - 1, 0) * words;
      uint32_t* parents = nodes(tree) + params_.node_position(height, 0) * words;
      for (uint32_t i = 0; i < params_.leaves() >> height; ++i, children += 2 * words) {
        pending.add_pair(*trees_[tree].key, trees_[tree].position.address(kXmssTree, height, i),
                         children, children + words, parents + i * words);
      }
    }
    pending.flush();
    fault_point(FaultSite::tree, nodes(first), (last - first) * params_.tree_nodes() * params_.n);
  }
}

void XmssForest::sign_from_trace(size_t tree, const uint32_t* message, uint8_t* signature) const {
  wots_sign_from_trace(params_, trace(tree / kLanes), (tree % kLanes) ^ context_.lane_swap, message,
                       signature);
}

}  // namespace hashgrove::cpu
