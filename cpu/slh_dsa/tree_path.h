// What a signature takes from one XMSS tree: the authentication path, and the root, which the
// one-time key of the layer above signs.
#pragma once

#include "cpu/slh_dsa/hasher.h"

namespace hashgrove::cpu {

// A copy, so that the values that are checked are the values that are used.
class TreePath {
 public:
  // `nodes` are laid out as Params::node_position says.
  void copy(const Params& params, const Position& position, const uint32_t* nodes);

  const uint32_t* sibling(uint32_t height) const { return siblings_[height]; }
  const uint32_t* leaf() const { return ancestors_[0]; }
  const uint32_t* root() const { return ancestors_[height_]; }
  uint32_t* root() { return ancestors_[height_]; }
  bool is_at(const Position& other) const {
    return position_.tree == other.tree && position_.layer == other.layer &&
           position_.leaf == other.leaf;
  }

  // Whether each path, hashed from its leaf up, gives its root. The levels do not wait for each
  // other, since each is compared with the stored parent.
  static bool all_lead_to_roots(const Context& context, const KeyState& key,
                                std::span<const TreePath> paths);

 private:
  Position position_;
  uint32_t height_;
  uint32_t ancestors_[kMaxTreeHeight + 1][kMaxWords];  // from the leaf itself up
  uint32_t siblings_[kMaxTreeHeight][kMaxWords];
};

}  // namespace hashgrove::cpu
