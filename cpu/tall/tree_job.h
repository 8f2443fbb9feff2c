// Work on a tall tree, which threads and cards take in pieces.
#pragma once

#include <algorithm>
#include <atomic>

#include "cpu/tall/tree.h"

namespace hashgrove::tall {

// Calls to each hash's compression function or permutation.
struct TreeWork {
  double sha256 = 0, sha512 = 0, keccak = 0;

  // Roughly, in SHA-256 calls. The ratios are much the same on CPUs and GPUs.
  constexpr double cost() const { return sha256 + 3 * sha512 + 4 * keccak; }
};

// For that many leaves and as many parents. A block that holds only a seed is hashed beforehand.
constexpr TreeWork tree_work(const Tree& tree, double leaves) {
  const bool sha2 = tree.family == Family::sha2;
  const bool wide = sha2 && tree.n > 16 && tree.kind <= TreeKind::fors;
  const auto blocks = [&](uint32_t bytes) -> uint32_t {
    return !sha2 ? bytes / 136 + 1 : wide ? (bytes + 16) / 128 + 1 : (bytes + 8) / 64 + 1;
  };
  const uint32_t n = tree.n;
  const uint32_t chains = tree.known.chains;
  const uint32_t steps = tree.known.steps;
  uint32_t chain = chains * (steps + 1);
  uint32_t other = 0;
  if (tree.kind == TreeKind::xmss) {
    const uint32_t key_end = (n == 32 ? 32 : 4) + n;
    const uint32_t seed_end = sha2 && n == 32 ? 0 : key_end;
    const uint32_t prf = blocks(seed_end + 32);
    chain = chains * (blocks(seed_end + n + 32) + steps * (2 * prf + blocks(key_end + n)));
    other = chains * (3 * prf + blocks(key_end + 2 * n));
  } else {
    const uint32_t prefix = sha2 || tree.kind == TreeKind::lms ? 22 : n + 32;
    other = blocks(prefix + 2 * n);
    if (tree.kind == TreeKind::fors) chain = 2;
    if (tree.kind != TreeKind::fors) other += blocks(prefix + chains * n);
    if (tree.kind == TreeKind::lms) other += blocks(prefix + n);
  }
  if (wide) return {leaves * chain, leaves * other, 0};
  return sha2 ? TreeWork{leaves * (chain + other), 0, 0} : TreeWork{0, 0, leaves * (chain + other)};
}

// Nodes to be made from the secret, at a level of at most kMaxBuiltLevel.
class TreeJob {
 public:
  TreeJob(const Tree& tree, NodeRange nodes, uint8_t* out, bool second_pass = false)
      : tree_(tree), nodes_(nodes), out_(out), second_pass_(second_pass) {}

  const Tree& tree() const { return tree_; }
  const NodeRange& nodes() const { return nodes_; }
  // That of a check. A card gives each node to another lane than in the first.
  bool is_second_pass() const { return second_pass_; }
  double node_cost() const { return tree_work(tree_, 1U << nodes_.level).cost(); }

  // Empty once there is none left, or nobody waits for them.
  NodeRange take(uint32_t most) {
    const auto taken =
        static_cast<uint32_t>(std::min<uint64_t>(next_.fetch_add(most), nodes_.count));
    return {nodes_.level, nodes_.first + taken,
            abandoned_ ? 0 : std::min(most, nodes_.count - taken)};
  }
  uint8_t* place_of(const NodeRange& piece) const {
    return out_ + size_t{piece.first - nodes_.first} * tree_.n;
  }
  void count_done(const NodeRange& piece) { done_ += piece.count; }

  bool complete() const { return done_ == nodes_.count; }
  double share_done() const { return 1.0 * done_ / nodes_.count; }
  void abandon() { abandoned_ = true; }

 private:
  const Tree& tree_;
  const NodeRange nodes_;
  uint8_t* const out_;
  const bool second_pass_;
  std::atomic<uint64_t> next_{0};
  std::atomic<uint32_t> done_{0};
  std::atomic<bool> abandoned_{false};
};

}  // namespace hashgrove::tall
