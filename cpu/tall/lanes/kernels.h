// The interface between tall keys' code and the instruction sets.
#pragma once

#include "cpu/tall/tree.h"

namespace hashgrove::cpu {
struct Isa;
}

namespace hashgrove::tall {

// Makes `nodes`, each lane one of them, from those that lie up to 8 `levels` below. With no
// `sources` those are leaves, made from the secret. `out` may be `sources`.
using TreeKernel = void(const Tree& tree, NodeRange nodes, uint32_t levels, const uint8_t* sources,
                        uint8_t* out);

// Only XMSS^MT has other layers and trees than the first.
struct OneTimeKey {
  uint32_t leaf;
  uint32_t layer = 0;
  uint64_t tree = 0;
};

// Some steps along one chain.
struct Walk {
  uint16_t chain;
  uint8_t first;
  uint8_t steps;  // at least one
};

// The work on one one-time key, whose `nodes` are one for each chain.
struct ChainJob {
  OneTimeKey key;
  bool from_secret;   // all chains start there, and not at their nodes
  const Walk* walks;  // the longest first
  uint32_t count;
  uint8_t* nodes;
};
// For XMSS, one that does not start from the secret goes on to the leaf, in the first node.
using ChainKernel = void(const Tree& tree, const ChainJob& job);

struct Kernels {
  TreeKernel* trees;
  ChainKernel* chains;
};

// Each is compiled for its instructions, and none may run before a CPU check.
extern const Kernels kPortableSha2, kPortableShake;
#ifdef __x86_64__
extern const Kernels kAvx2Sha2, kAvx2Shake, kAvx512Sha2, kAvx512Shake, kShaNiSha2;
#elif defined(__aarch64__)
extern const Kernels kNeonSha2, kNeonShake, kArmSha2, kArmShake;
#endif

const Kernels& choose_kernels(const Tree& tree, const cpu::Isa& isa);

}  // namespace hashgrove::tall
