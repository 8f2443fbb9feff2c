#include "cpu/slh_dsa/fors.h"

#include <algorithm>
#include <bit>

#include "cpu/core/contract/fault_injection.h"

namespace hashgrove::cpu {

ForsSigner::ForsSigner(const Context& context, const KeyState& key, const uint8_t* digest,
                       uint8_t* body)
    : context_(context),
      params_(context.params),
      key_(key),
      digest_(digest),
      body_(body),
      position_(bottom_position(params_, digest)),
      subtree_height_(std::min(params_.fors_height - std::countr_zero(kLanes), kMaxSubtreeHeight)),
      upper_levels_(params_.fors_height - subtree_height_),
      nodes_(subtree_tasks() * kLanes * params_.words()) {}

void ForsSigner::build_subtrees(size_t task) {
  const size_t words = params_.words();
  const auto first_subtree = static_cast<uint32_t>(task * kLanes);
  const uint32_t tree = first_subtree >> upper_levels_;
  const uint32_t opened = fors_leaf(params_, digest_, tree);
  Hasher hasher(context_);
  for (uint32_t lane = 0; lane < kLanes; ++lane)
    hasher.set_lane(lane, key_, position_.address(kForsTree));
  AddressOf<Row>& address = hasher.address();
  const uint32_t swap = context_.lane_swap;

  // A stack of nodes: the top two are a pair, side by side, whenever they have one height.
  Row stack[(kMaxSubtreeHeight + 1) * kMaxWords];
  Row* top = stack;
  for (uint32_t leaf = 0; leaf < 1U << subtree_height_; ++leaf, top += words) {
    for (uint32_t height = 0;; ++height) {
      const uint32_t shift = subtree_height_ - height;  // a subtree has 2^shift such nodes
      const uint32_t first_index = (first_subtree << shift) + (leaf >> height);
      for (uint32_t lane = 0; lane < kLanes; ++lane) {
        address.chain_or_height.lane[lane] = height;
        address.step_or_index.lane[lane] = first_index + ((lane ^ swap) << shift);
      }
      if (height == 0) {
        hasher.derive(kForsPrf, 1, top, kLanes);
      } else {
        top -= words;
        hasher.compress(top, 2, top, kLanes);
      }
      if (shift == 0) break;
      // Each lane holds the node at one place of its own subtree. One may be on the path.
      const uint32_t sibling = (opened >> height) ^ 1;
      const uint32_t its_lane = (sibling >> shift) - first_subtree;
      if (its_lane < kLanes && sibling % (1U << shift) == leaf >> height) {
        uint32_t node[kMaxWords];
        hasher.get(top, its_lane, node);
        write_node(tree, 1 + height, node);
      }
      if ((leaf >> height & 1) == 0) break;
    }
  }
  fault_point(FaultSite::fors, stack, words * sizeof(Row));
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    hasher.get(stack, lane, &nodes_[(first_subtree + lane) * words]);
  }
}

void ForsSigner::finish(uint32_t* public_key) {
  const size_t words = params_.words();
  Hasher hasher(context_);
  reveal_secrets(hasher);
  PendingHashes pending(context_, hasher);
  for (uint32_t height = subtree_height_; height < params_.fors_height; ++height) {
    for (uint32_t tree = 0; tree < params_.fors_trees; ++tree) {
      const uint32_t sibling = (fors_leaf(params_, digest_, tree) >> height) ^ 1;
      write_node(tree, 1 + height, &nodes_[sibling * words]);
    }
    for (uint32_t i = 0; i < params_.fors_trees << (params_.fors_height - height - 1); ++i) {
      const uint32_t* left = &nodes_[2 * words * i];
      pending.add_pair(key_, position_.address(kForsTree, height + 1, i), left, left + words,
                       &nodes_[i * words]);
    }
    pending.flush();
  }
  pending.hash_lone(key_, position_.address(kForsRoots), nodes_.data(), params_.fors_trees,
                    public_key);
}

void ForsSigner::reveal_secrets(Hasher& hasher) {
  for (uint32_t first = 0; first < params_.fors_trees; first += kLanes) {
    const uint32_t lanes = std::min(kLanes, params_.fors_trees - first);
    for (uint32_t lane = 0; lane < lanes; ++lane) {
      hasher.set_lane(lane, key_,
                      position_.address(kForsTree, 0, fors_leaf(params_, digest_, first + lane)));
    }
    Row secrets[kMaxWords];
    hasher.derive(kForsPrf, 0, secrets, lanes);
    for (uint32_t lane = 0; lane < lanes; ++lane) {
      uint32_t secret[kMaxWords];
      hasher.get(secrets, lane, secret);
      write_node(first + lane, 0, secret);
    }
  }
}

void ForsSigner::write_node(uint32_t tree, uint32_t slot, const uint32_t* node) {
  write_nodes(params_, node, 1, body_ + size_t{params_.fors_position(tree) + slot} * params_.n);
}

}  // namespace hashgrove::cpu
