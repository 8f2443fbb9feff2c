#include "cpu/tall/plain_tree.h"

#include <algorithm>
#include <numeric>

#include "cpu/core/contract/fault_injection.h"
#include "cpu/core/hash/secret.h"
#include "cpu/tall/cpu_trees.h"
#include "cpu/tall/tree_setup.h"
#include "cpu/threads/large_stack.h"

namespace hashgrove::tall {

Hasher& Hasher::number(uint64_t value, size_t size) {
  uint8_t bytes[kMaxTallN];
  to_bytes(value, {bytes, size});
  return add({bytes, size});
}

uint32_t base_2b(Bytes bytes, uint32_t bits, uint32_t index) {
  uint32_t digit = 0;
  for (uint32_t bit = index * bits; bit < (index + 1) * bits; ++bit) {
    digit = digit << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1U);
  }
  return digit;
}

void PlainTree::sign_once(Bytes secret_seed, uint32_t leaf, const Node& digest, Output signature) {
  // The chains' earlier values are secret, and lie in frames that are wiped afterwards.
  cpu::on_large_stack([&] {
    run_chains(secret_seed, leaf, digest, signature);
    wipe_kernel_stack();
  });
  declassify(signature.data(), signature.size());
  fault_point(FaultSite::wots, signature.data(), signature.size());
}

Node PlainTree::root_from_signature(uint32_t leaf, const Node& digest, Bytes signature,
                                    Bytes path) {
  std::vector<uint8_t> ends(signature.begin(), signature.end());
  cpu::on_large_stack([&] { run_chains({}, leaf, digest, ends); });
  const bool has_leaf = has_lanes() && kind_of(set_) == TreeKind::xmss;
  return climb(has_leaf ? node_at(ends, 0) : leaf_from_ends(leaf, ends), leaf, path,
               [this](const auto&... arguments) { return parent(arguments...); });
}

[[gnu::noinline]] void PlainTree::run_chains(Bytes secret_seed, uint32_t leaf, const Node& digest,
                                             Output nodes) {
  const bool signing = !secret_seed.empty();
  const auto last = static_cast<uint8_t>((1U << set_.lg_w) - 1);
  const std::vector<uint8_t> all = digits(digest);
  std::vector<Walk> walks(all.size());
  for (uint16_t chain = 0; const uint8_t digit : all) {
    walks[chain] =
        signing ? Walk{chain, 0, digit} : Walk{chain, digit, static_cast<uint8_t>(last - digit)};
    ++chain;
  }
  if (has_lanes()) return run_in_lanes(secret_seed, leaf, walks, nodes);
  for (const Walk& walk : walks) {
    Node node = signing ? chain_start(secret_seed, leaf, walk.chain) : node_at(nodes, walk.chain);
    for (uint32_t i = 0; i < walk.steps; ++i)
      node = chain_step(leaf, walk.chain, walk.first + i, node);
    std::copy_n(node.data(), set_.n, &nodes[size_t{walk.chain} * set_.n]);
  }
}

// With the longest chains first, all lanes end at about the same time.
void PlainTree::run_in_lanes(Bytes secret_seed, uint32_t leaf, std::span<const Walk> walks,
                             Output nodes) {
  const uint32_t last = (1U << set_.lg_w) - 1;
  uint16_t places[257] = {};
  for (const Walk& walk : walks) ++places[last - walk.steps + 1];
  std::partial_sum(places, places + last + 1, places);
  const uint32_t count = places[last];
  std::vector<Walk> sorted(walks.size());
  for (const Walk& walk : walks) sorted[places[last - walk.steps]++] = walk;
  const Wiped<Tree> tree = tree_of_seeds(set_, public_seed_, secret_seed);
  choose_kernels(tree, *hasher_.lanes())
      .chains(tree,
              {{leaf, layer_, tree_}, !secret_seed.empty(), sorted.data(), count, nodes.data()});
}

HashFunction PlainTree::function() const {
  if (set_.family == Family::sha2)
    return set_.n == 64 ? HashFunction::sha512 : HashFunction::sha256;
  return set_.shake128 ? HashFunction::shake128 : HashFunction::shake256;
}

Node PlainTree::node_at(Bytes nodes, size_t index) const {
  Node node{};
  std::copy_n(&nodes[index * set_.n], set_.n, node.data());
  return node;
}

Node PlainTree::finish() {
  Node node{};
  hasher_.finish({node.data(), set_.n});
  return node;
}

// The digest's, and then its checksum's. The three standards agree on them.
std::vector<uint8_t> PlainTree::digits(const Node& digest) const {
  const uint32_t largest = (1U << set_.lg_w) - 1;
  const uint32_t of_digest = 8 * set_.n / set_.lg_w;
  std::vector<uint8_t> all(set_.chains());
  uint32_t checksum = 0;
  for (uint32_t i = 0; i < of_digest; ++i) {
    all[i] = static_cast<uint8_t>(base_2b(digest, set_.lg_w, i));
    checksum += largest - all[i];
  }
  for (size_t i = all.size(); i-- != of_digest; checksum >>= set_.lg_w)
    all[i] = static_cast<uint8_t>(checksum & largest);
  return all;
}

}  // namespace hashgrove::tall
