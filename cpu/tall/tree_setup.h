// From a key to the trees that the builder takes, and back to its public key.
#pragma once

#include "cpu/core/hash/secret.h"
#include "cpu/tall/bytes.h"
#include "cpu/tall/sets.h"
#include "cpu/tall/tree.h"

namespace hashgrove::tall {

constexpr TreeKind kind_of(const TallSet& set) {
  if (set.scheme == Scheme::slh_dsa) return TreeKind::wots;
  return set.scheme == Scheme::hss ? TreeKind::lms : TreeKind::xmss;
}

Wiped<Tree> key_tree(const TallSet& set, Bytes seed) noexcept;
// Without a secret it serves for verifying.
Wiped<Tree> tree_of_seeds(const TallSet& set, Bytes known, Bytes secret) noexcept;
// The FORS trees that one leaf signs.
Wiped<Tree> fors_trees(const TallSet& set, Bytes seed, uint32_t leaf) noexcept;

std::vector<uint8_t> encode_public_key(const TallSet& set, Bytes seed, Bytes root);
Bytes root_of(const TallSet& set, Bytes public_key);

}  // namespace hashgrove::tall
