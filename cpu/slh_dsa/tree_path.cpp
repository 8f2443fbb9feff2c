#include "cpu/slh_dsa/tree_path.h"

#include <algorithm>

namespace hashgrove::cpu {

void TreePath::copy(const Params& params, const Position& position, const uint32_t* nodes) {
  position_ = position;
  height_ = params.tree_height;
  const auto copy_node = [&](uint32_t height, uint32_t index, uint32_t* to) {
    std::copy_n(nodes + params.node_position(height, index) * params.words(), params.words(), to);
  };
  for (uint32_t height = 0; height < height_; ++height) {
    copy_node(height, position.leaf >> height, ancestors_[height]);
    copy_node(height, (position.leaf >> height) ^ 1, siblings_[height]);
  }
  copy_node(height_, 0, root());
}

bool TreePath::all_lead_to_roots(const Context& context, const KeyState& key,
                                 std::span<const TreePath> paths) {
  if (paths.empty()) return true;
  const Params& params = context.params;
  uint32_t parents[kMaxCachedLayers][kMaxTreeHeight][kMaxWords];
  Hasher hasher(context);
  PendingHashes pending(context, hasher);
  for (size_t i = 0; i < paths.size(); ++i) {
    const TreePath& path = paths[i];
    for (uint32_t height = 0; height < params.tree_height; ++height) {
      pending.add_parent(key, path.position_, kXmssTree, height, path.position_.leaf >> height,
                         path.ancestors_[height], path.siblings_[height], parents[i][height]);
    }
  }
  pending.flush();
  for (size_t i = 0; i < paths.size(); ++i) {
    for (uint32_t height = 0; height < params.tree_height; ++height) {
      const uint32_t* stored = paths[i].ancestors_[height + 1];
      if (!std::equal(stored, stored + params.words(), parents[i][height])) return false;
    }
  }
  return true;
}

}  // namespace hashgrove::cpu
