// One-time signatures and paths, a hash at a time, as the standards write them. The chains, which
// are nearly all of the work, go to the lanes where the hasher has any.
#pragma once

#include <algorithm>
#include <array>
#include <functional>

#include "cpu/tall/bytes.h"
#include "cpu/tall/lanes/kernels.h"
#include "cpu/tall/sets.h"

namespace hashgrove::tall {

enum class HashFunction : uint8_t { sha256, sha512, shake128, shake256 };

// One hash after another, by whatever library the caller has.
class Hasher {
 public:
  virtual ~Hasher() = default;
  virtual Hasher& start(HashFunction function) = 0;
  virtual Hasher& add(Bytes bytes) = 0;
  // Fills `out` with the first bytes of the hash.
  virtual void finish(Output out) = 0;
  // Null for the plain code alone, which is the tests' reference.
  virtual const cpu::Isa* lanes() const = 0;

  // toByte(value, size), for a size of up to 64.
  Hasher& number(uint64_t value, size_t size);
};

// Adds the whole message to a hash.
using MessageFeed = std::function<void(Hasher&)>;

// Bytes past n are zero.
using Node = std::array<uint8_t, kMaxTallN>;

inline bool starts_with(const Node& node, Bytes bytes) {
  return std::equal(bytes.begin(), bytes.end(), node.begin());
}

inline constexpr const char* kWrongLength = "its length is not that of the key's set";
inline constexpr const char* kIndexOutOfRange = "its index is out of range";
inline constexpr const char* kMismatch = "it does not match the message and the key";

// The `index`-th digit of `bits` bits, the most significant first.
uint32_t base_2b(Bytes bytes, uint32_t bits, uint32_t index);

class PlainTree {
 public:
  PlainTree(Hasher& hasher, const TallSet& set, Bytes public_seed)
      : hasher_(hasher), set_(set), public_seed_(public_seed) {}
  PlainTree(const PlainTree&) = delete;
  PlainTree& operator=(const PlainTree&) = delete;
  virtual ~PlainTree() = default;

  // Writes a node for each chain.
  void sign_once(Bytes secret_seed, uint32_t leaf, const Node& digest, Output signature);
  Node root_from_signature(uint32_t leaf, const Node& digest, Bytes signature, Bytes path);

 protected:
  virtual Node chain_start(Bytes secret_seed, uint32_t leaf, uint32_t chain) = 0;
  virtual Node chain_step(uint32_t leaf, uint32_t chain, uint32_t step, const Node& node) = 0;
  // May overwrite the ends.
  virtual Node leaf_from_ends(uint32_t leaf, Output ends) = 0;
  virtual Node parent(uint32_t level, uint32_t index, const Node& left, const Node& right) = 0;

  HashFunction function() const;
  Bytes bytes(const Node& node) const { return Bytes(node).first(set_.n); }
  Node node_at(Bytes nodes, size_t index) const;
  Node finish();

  // From the leaf at `index` to the root. parent_of(level, index, left, right) hashes a pair.
  template <class Parent>
  Node climb(Node node, uint32_t index, Bytes path, const Parent& parent_of) const {
    for (uint32_t level = 1; level * set_.n <= path.size(); ++level, index /= 2) {
      const Node sibling = node_at(path, level - 1);
      node = index % 2 == 0 ? parent_of(level, index / 2, node, sibling)
                            : parent_of(level, index / 2, sibling, node);
    }
    return node;
  }

  Hasher& hasher_;
  const TallSet set_;
  const Bytes public_seed_;  // PK.seed, PUB_SEED or I
  uint32_t layer_ = 0;
  uint64_t tree_ = 0;

 private:
  bool has_lanes() const { return hasher_.lanes() != nullptr && set_.is_approved(); }
  // With a secret each chain goes from its start to its digit, and otherwise from there to its end.
  void run_chains(Bytes secret_seed, uint32_t leaf, const Node& digest, Output nodes);
  void run_in_lanes(Bytes secret_seed, uint32_t leaf, std::span<const Walk> walks, Output nodes);
  std::vector<uint8_t> digits(const Node& digest) const;
};

}  // namespace hashgrove::tall
