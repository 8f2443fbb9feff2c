// SLH-DSA with one layer, as SP 800-230 has it (FIPS 205, sections 5 to 9).
#pragma once

#include "cpu/tall/plain_tree.h"

namespace hashgrove::tall {

// What a message digest selects, and the hashes along the way from it to the root. A body is a
// signature without its R.
class SlhDsa final : public PlainTree {
 public:
  SlhDsa(Hasher& hasher, const TallSet& set, Bytes pk_seed, Bytes digest);

  uint32_t leaf() const { return leaf_; }
  // Counted over all the FORS trees.
  uint32_t fors_leaf(uint32_t tree) const;

  // The parts of a body. A FORS tree's is its secret, and then its path.
  template <class Span>
  Span fors_part(Span body, uint32_t tree) const {
    return body.subspan(tree * fors_bytes(), fors_bytes());
  }
  template <class Span>
  Span wots_part(Span body) const {
    return body.subspan(fors_signature_bytes(), size_t{set_.chains()} * set_.n);
  }

  size_t fors_signature_bytes() const { return set_.fors_trees * fors_bytes(); }

  // Completes the FORS signature that starts a body, which has its paths.
  void reveal_fors_secrets(Bytes sk_seed, Output body);
  // Completes a body that has all but its one-time signature.
  void sign_fors_public_key(Bytes sk_seed, Output body);
  Node root_from_body(Bytes body);

 private:
  size_t fors_bytes() const { return size_t{set_.fors_height + 1} * set_.n; }
  Node fors_pk_from_sig(Bytes body);
  Node hash(uint32_t type, uint32_t keypair, uint32_t chain_or_height, uint32_t step_or_index,
            Bytes first, Bytes second = {});

  Node chain_start(Bytes secret_seed, uint32_t leaf, uint32_t chain) override;
  Node chain_step(uint32_t leaf, uint32_t chain, uint32_t step, const Node& node) override;
  Node leaf_from_ends(uint32_t leaf, Output ends) override;
  Node parent(uint32_t level, uint32_t index, const Node& left, const Node& right) override;

  const Bytes digest_;
  const uint32_t leaf_;
};

}  // namespace hashgrove::tall
