// RFC 8391. The functions' numbers and the secrets follow SP 800-208.

#include <algorithm>

#include "cpu/core/contract/fault_injection.h"
#include "cpu/stateful/stateful.h"

namespace hashgrove::tall {
namespace {

enum Function : uint8_t { kF, kH, kHMsg, kPrf, kPrfKeygen };
enum XmssAddressType : uint8_t { kOts, kLTree, kHashTree };

class Xmss final : public PlainTree {
 public:
  Xmss(Hasher& hasher, const TallSet& set, Bytes public_key)
      : PlainTree(hasher, set, public_key.last(set.n)), root_(public_key.subspan(4, set.n)) {}

  void choose_tree(uint32_t layer, uint64_t tree) {
    layer_ = layer;
    tree_ = tree;
  }

  Node randomizer(Bytes sk_prf, uint32_t index) {
    start(kPrf, sk_prf).number(index, 32);
    return finish();
  }

  Hasher& start_h_msg(Bytes randomizer, uint64_t index) {
    return start(kHMsg, randomizer).add(root_).number(index, set_.n);
  }

  Node h_msg(Bytes randomizer, uint64_t index, const MessageFeed& message) {
    message(start_h_msg(randomizer, index));
    return finish();
  }

 private:
  using Address = std::array<uint8_t, 32>;

  Address address(XmssAddressType type, uint32_t leaf, uint32_t chain_or_height,
                  uint32_t step_or_index) const {
    Address address{};
    const Output out(address);
    to_bytes(layer_, out.first(4));
    to_bytes(tree_, out.subspan(4, 8));
    to_bytes(type, out.subspan(12, 4));
    to_bytes(leaf, out.subspan(16, 4));
    to_bytes(chain_or_height, out.subspan(20, 4));
    to_bytes(step_or_index, out.subspan(24, 4));
    return address;
  }

  Hasher& start(Function number, Bytes key) {
    return hasher_.start(function()).number(number, set_.n == 24 ? 4 : set_.n).add(key);
  }

  Node prf(Address address, uint8_t key_and_mask) {
    address.back() = key_and_mask;
    start(kPrf, public_seed_).add(address);
    return finish();
  }

  Node masked(Node node, const Address& address, uint8_t key_and_mask) {
    const Node mask = prf(address, key_and_mask);
    for (size_t i = 0; i < node.size(); ++i) node[i] ^= mask[i];
    return node;
  }

  // Algorithm 7.
  Node rand_hash(const Node& left, const Node& right, const Address& address) {
    const Node parts[] = {prf(address, 0), masked(left, address, 1), masked(right, address, 2)};
    start(kH, bytes(parts[0])).add(bytes(parts[1])).add(bytes(parts[2]));
    return finish();
  }

  Node chain_start(Bytes secret_seed, uint32_t leaf, uint32_t chain) override {
    start(kPrfKeygen, secret_seed).add(public_seed_).add(address(kOts, leaf, chain, 0));
    return finish();
  }

  // Algorithm 2.
  Node chain_step(uint32_t leaf, uint32_t chain, uint32_t step, const Node& node) override {
    const Address here = address(kOts, leaf, chain, step);
    const Node parts[] = {prf(here, 0), masked(node, here, 1)};
    start(kF, bytes(parts[0])).add(bytes(parts[1]));
    return finish();
  }

  // Algorithm 8.
  Node leaf_from_ends(uint32_t leaf, Output ends) override {
    for (uint32_t height = 0, count = set_.chains(); count > 1; ++height, count -= count / 2) {
      for (uint32_t i = 0; 2 * i < count; ++i) {
        Node node = node_at(ends, 2 * i);
        if (2 * i + 1 < count)
          node = rand_hash(node, node_at(ends, 2 * i + 1), address(kLTree, leaf, height, i));
        std::copy_n(node.data(), set_.n, &ends[size_t{i} * set_.n]);
      }
    }
    return node_at(ends, 0);
  }

  Node parent(uint32_t level, uint32_t index, const Node& left, const Node& right) override {
    return rand_hash(left, right, address(kHashTree, 0, level - 1, index));
  }

  const Bytes root_;
};

size_t layer_bytes(const TallSet& set) { return size_t{set.chains() + set.height} * set.n; }

}  // namespace

std::optional<uint64_t> xmss_index(const TallSet& set, Bytes /*public_key*/, Bytes signature) {
  if (signature.size() != set.signature_bytes()) return std::nullopt;
  const uint64_t index =
      to_int(signature.first(signature.size() - set.n - set.layers * layer_bytes(set)));
  if (index >> (set.height * set.layers) != 0) return std::nullopt;
  return index;
}

// Algorithm 12, up to the message.
Node xmss_start(Hasher& hasher, const TallKey& key, uint32_t index) {
  const size_t n = key.set.n;
  Xmss xmss(hasher, key.set, key.public_key);
  Node randomizer = xmss.randomizer(key.seed.subspan(n, n), index);
  fault_point(FaultSite::message, randomizer.data(), n);
  xmss.start_h_msg(Bytes(randomizer).first(n), index);
  return randomizer;
}

bool xmss_sign(Hasher& hasher, const TallKey& key, uint32_t index, const MessageHashes& hashes,
               Output signature) {
  const size_t n = key.set.n;
  Xmss xmss(hasher, key.set, key.public_key);
  const Output randomizer = signature.subspan(4, n);
  const Output wots = signature.subspan(4 + n, key.set.chains() * n);
  to_bytes(index, signature.first(4));
  std::copy_n(hashes[0].randomizer.data(), n, randomizer.data());
  xmss.sign_once(key.seed.first(n), index, hashes[0].digest, wots);
  const Node root =
      xmss.root_from_signature(index, hashes[1].digest, wots, signature.last(key.set.height * n));
  return starts_with(root, key.public_key.subspan(4, n)) &&
         starts_with(hashes[1].randomizer, randomizer);
}

// Algorithms 14 and 17.
const char* xmss_verify(Hasher& hasher, const TallSet& set, Bytes public_key,
                        const MessageFeed& message, Bytes signature) {
  if (signature.size() != set.signature_bytes()) return kWrongLength;
  const std::optional<uint64_t> first_index = xmss_index(set, public_key, signature);
  if (!first_index) return kIndexOutOfRange;
  uint64_t index = *first_index;
  const size_t n = set.n;
  const size_t wots_bytes = set.chains() * n;
  const Bytes rest = signature.last(n + set.layers * layer_bytes(set));

  Xmss xmss(hasher, set, public_key);
  Node node = xmss.h_msg(rest.first(n), index, message);
  for (uint32_t layer = 0; layer < set.layers; ++layer) {
    const Bytes part = rest.subspan(n + layer * layer_bytes(set), layer_bytes(set));
    const auto leaf = static_cast<uint32_t>(index % (1U << set.height));
    index >>= set.height;
    xmss.choose_tree(layer, index);
    node = xmss.root_from_signature(leaf, node, part.first(wots_bytes), part.subspan(wots_bytes));
  }
  return std::equal(node.data(), node.data() + n, &public_key[4]) ? nullptr : kMismatch;
}

}  // namespace hashgrove::tall
