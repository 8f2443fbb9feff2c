// FORS signing (FIPS 205, algorithms 14 to 16), split into tasks that any thread may run.
#pragma once

#include <vector>

#include "cpu/slh_dsa/hasher.h"

namespace hashgrove::cpu {

class ForsSigner {
 public:
  ForsSigner(const Context& context, const KeyState& key, const uint8_t* digest, uint8_t* body);

  // Each task builds one subtree in each lane, so lanes never exchange nodes.
  size_t subtree_tasks() const { return (size_t{params_.fors_trees} << upper_levels_) / kLanes; }
  void build_subtrees(size_t task);

  // After all the tasks: completes the signature and gives the FORS public key.
  void finish(uint32_t* public_key);

 private:
  static constexpr uint32_t kMaxSubtreeHeight = 7;
  static_assert(kLanes <= 1U << kMinForsHeight, "a tree has a subtree for each lane");

  void reveal_secrets(Hasher& hasher);
  void write_node(uint32_t tree, uint32_t slot, const uint32_t* node);

  const Context& context_;
  const Params& params_;
  const KeyState& key_;
  const uint8_t* digest_;
  uint8_t* body_;
  Position position_;
  uint32_t subtree_height_;
  uint32_t upper_levels_;
  std::vector<uint32_t> nodes_;  // one level of all trees, at first the subtrees' roots
};

}  // namespace hashgrove::cpu
