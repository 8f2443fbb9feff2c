// The second computation of a checked signature. A signature with a wrong tree still verifies, so
// each value that a one-time key signs is made again, with nothing taken from the first
// computation: not the key's set-up, not the digest's indices, and not the lanes.
#pragma once

#include "cpu/slh_dsa/signing_trees.h"
#include "cpu/slh_dsa/traces.h"
#include "cpu/slh_dsa/tree_path.h"

namespace hashgrove::cpu {

class SignatureCheck {
 public:
  // The first computation builds the lowest `built` layers. The top tree is never built again,
  // since PK.root vouches for it.
  SignatureCheck(const Context& first, const Job& job, uint32_t built, Traces& traces);
  SignatureCheck(const SignatureCheck&) = delete;
  SignatureCheck& operator=(const SignatureCheck&) = delete;
  ~SignatureCheck() { wipe(fors_signature_.data(), fors_signature_.size()); }

  SigningTrees& trees() { return trees_; }

  // Once both have built their trees, and before any one-time key signs. There is a path for each
  // layer.
  bool agrees_on_roots(const uint32_t* fors_public_key, std::span<const TreePath> paths);
  // After that, and once the job's body is complete: whether each of its bytes is right.
  bool agrees_on_body();
  // For a top root that is not PK.root: whether the key is to blame.
  bool agrees_on_top_root(const uint32_t* root);

 private:
  const uint8_t* body_at(size_t position) const { return job_.body + position * params_.n; }
  uint32_t* message(uint32_t layer) {
    return layer == 0 ? trees_.fors_public_key() : paths_[layer - 1].root();
  }
  bool chains_end_in_leaves(uint32_t first_layer);

  const Context& first_;
  const Context context_;
  const Params& params_;
  const Job& job_;
  const uint32_t layers_;  // that are built here
  SigningLeaves leaves_;
  std::vector<uint8_t> fors_signature_;
  SigningTrees trees_;
  TreePath paths_[kMaxLayers];
};

}  // namespace hashgrove::cpu
