#include "cpu/tall/slh_dsa.h"

#include <algorithm>
#include <utility>

#include "cpu/core/contract/fault_injection.h"
#include "cpu/core/hash/secret.h"
#include "cpu/core/spec/address.h"

namespace hashgrove::tall {
namespace {

// Algorithm 19, line 10. With one layer there is no idx_tree.
uint32_t idx_leaf(const TallSet& set, Bytes digest) {
  const Bytes bytes =
      digest.subspan((set.fors_trees * set.fors_height + 7) / 8, (set.height + 7) / 8);
  return static_cast<uint32_t>(to_int(bytes)) & ((1U << set.height) - 1);
}

}  // namespace

SlhDsa::SlhDsa(Hasher& hasher, const TallSet& set, Bytes pk_seed, Bytes digest)
    : PlainTree(hasher, set, pk_seed), digest_(digest), leaf_(idx_leaf(set, digest)) {}

uint32_t SlhDsa::fors_leaf(uint32_t tree) const {
  return tree << set_.fors_height | base_2b(digest_, set_.fors_height, tree);
}

void SlhDsa::reveal_fors_secrets(Bytes sk_seed, Output body) {
  for (uint32_t tree = 0; tree < set_.fors_trees; ++tree) {
    const Node secret = hash(kForsPrf, leaf_, 0, fors_leaf(tree), sk_seed);
    declassify(secret.data(), secret.size());
    std::copy_n(secret.data(), set_.n, fors_part(body, tree).data());
    fault_point(FaultSite::body, fors_part(body, tree).data(), fors_bytes());
  }
}

void SlhDsa::sign_fors_public_key(Bytes sk_seed, Output body) {
  sign_once(sk_seed, leaf_, fors_pk_from_sig(body), wots_part(body));
}

Node SlhDsa::root_from_body(Bytes body) {
  return root_from_signature(leaf_, fors_pk_from_sig(body), wots_part(body),
                             body.last(size_t{set_.height} * set_.n));
}

// Algorithm 17.
Node SlhDsa::fors_pk_from_sig(Bytes body) {
  std::vector<uint8_t> roots;
  for (uint32_t tree = 0; tree < set_.fors_trees; ++tree) {
    const Bytes part = fors_part(body, tree);
    const Node root =
        climb(hash(kForsTree, leaf_, 0, fors_leaf(tree), part.first(set_.n)), fors_leaf(tree),
              part.subspan(set_.n),
              [this](uint32_t level, uint32_t index, const Node& left, const Node& right) {
                return hash(kForsTree, leaf_, level, index, bytes(left), bytes(right));
              });
    roots.insert(roots.end(), root.data(), root.data() + set_.n);
  }
  return hash(kForsRoots, leaf_, 0, 0, roots);
}

// PRF, F, H and T (section 11).
Node SlhDsa::hash(uint32_t type, uint32_t keypair, uint32_t chain_or_height, uint32_t step_or_index,
                  Bytes first, Bytes second) {
  uint8_t address[32] = {};
  size_t offset = 16;
  for (const uint32_t field : {type, keypair, chain_or_height, step_or_index}) {
    to_bytes(field, {address + std::exchange(offset, offset + 4), 4});
  }
  if (set_.family == Family::shake) {
    hasher_.start(HashFunction::shake256).add(public_seed_).add(address);
  } else {
    static constexpr uint8_t kZeros[128] = {};
    const bool one_node =
        type == kWotsHash || type >= kWotsPrf || (type == kForsTree && chain_or_height == 0);
    const bool wide = set_.n > 16 && !one_node;
    hasher_.start(wide ? HashFunction::sha512 : HashFunction::sha256).add(public_seed_);
    // The compressed address drops only zeros.
    hasher_.add({kZeros, (wide ? 128 : 64) - set_.n}).add(Bytes(address).last(22));
  }
  hasher_.add(first).add(second);
  return finish();
}

Node SlhDsa::chain_start(Bytes secret_seed, uint32_t leaf, uint32_t chain) {
  return hash(kWotsPrf, leaf, chain, 0, secret_seed);
}

Node SlhDsa::chain_step(uint32_t leaf, uint32_t chain, uint32_t step, const Node& node) {
  return hash(kWotsHash, leaf, chain, step, bytes(node));
}

Node SlhDsa::leaf_from_ends(uint32_t leaf, Output ends) {
  return hash(kWotsPublicKey, leaf, 0, 0, ends);
}

Node SlhDsa::parent(uint32_t level, uint32_t index, const Node& left, const Node& right) {
  return hash(kXmssTree, 0, level, index, bytes(left), bytes(right));
}

}  // namespace hashgrove::tall
