// A tall tree as the hash cores read it, on the CPU and on the GPU.
#pragma once

#include "cpu/core/spec/params.h"

namespace hashgrove::tall {

// How leaves and their parents are made. SP 800-230 has the first two; its k FORS trees stand side
// by side, and their nodes are numbered across all of them.
enum class TreeKind : uint8_t { wots, fors, xmss, lms };

// Words are in their hash's byte order.
struct TreePublic {
  uint32_t seed[8];         // PK.seed, PUB_SEED or I
  uint32_t state[8];        // SHA-256's after the block that holds only the seed, if there is one
  uint32_t wide_state[16];  // and SHA-512's, upper halves first
  uint32_t height;
  uint32_t chains;
  uint32_t steps;    // along one chain: w - 1
  uint32_t keypair;  // the leaf that signs these FORS trees
};

struct TreeSecret {
  uint32_t seed[8];
  uint32_t state[8];  // SHA-256's after the first block of XMSS's PRF_keygen
};

struct Tree {
  TreeKind kind;
  Family family;
  uint32_t n;
  TreePublic known;
  TreeSecret secret;
  // 1 for a second computation, in which each node on the CPU takes its neighbour's lane.
  uint32_t lane_swap = 0;
};

// Nodes that lie side by side. Leaves are at level 0, and in memory nodes are bytes as signatures
// have them.
struct NodeRange {
  uint32_t level;
  uint32_t first;
  uint32_t count;
};

// No back end makes higher nodes straight from the secret.
inline constexpr uint32_t kMaxBuiltLevel = 12;

}  // namespace hashgrove::tall
