#include "cpu/tall/plain_tree.h"

#include <algorithm>

#include "cpu/core/contract/fault_injection.h"
#include "cpu/core/hash/secret.h"
#include "cpu/threads/large_stack.h"

namespace hashgrove::tall {

Hasher& Hasher::number(uint64_t value, size_t size) {
  uint8_t bytes[32];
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
    sign_chains(secret_seed, leaf, digest, signature);
    wipe_stack();
  });
  fault_point(FaultSite::wots, signature.data(), signature.size());
}

[[gnu::noinline]] void PlainTree::sign_chains(Bytes secret_seed, uint32_t leaf, const Node& digest,
                                              Output signature) {
  uint32_t chain = 0;
  for (const uint32_t digit : digits(digest)) {
    Node node = chain_start(secret_seed, leaf, chain);
    for (uint32_t step = 0; step < digit; ++step) node = chain_step(leaf, chain, step, node);
    declassify(node.data(), node.size());
    std::copy_n(node.data(), set_.n, &signature[size_t{chain++} * set_.n]);
  }
}

Node PlainTree::root_from_signature(uint32_t leaf, const Node& digest, Bytes signature,
                                    Bytes path) {
  std::vector<Node> ends;
  for (const uint32_t digit : digits(digest)) {
    const auto chain = static_cast<uint32_t>(ends.size());
    Node node = node_at(signature, chain);
    for (uint32_t step = digit; step + 1 < 1U << set_.lg_w; ++step) {
      node = chain_step(leaf, chain, step, node);
    }
    ends.push_back(node);
  }
  return climb(leaf_from_ends(leaf, ends), leaf, path,
               [this](const auto&... arguments) { return parent(arguments...); });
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
std::vector<uint32_t> PlainTree::digits(const Node& digest) const {
  const uint32_t largest = (1U << set_.lg_w) - 1;
  const uint32_t of_digest = 8 * set_.n / set_.lg_w;
  std::vector<uint32_t> all(set_.chains());
  uint32_t checksum = 0;
  for (uint32_t i = 0; i < of_digest; ++i) {
    all[i] = base_2b(digest, set_.lg_w, i);
    checksum += largest - all[i];
  }
  for (size_t i = all.size(); i-- != of_digest; checksum >>= set_.lg_w) all[i] = checksum & largest;
  return all;
}

}  // namespace hashgrove::tall
