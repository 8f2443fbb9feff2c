// Masked SHAKE256 for the two hashes of secrets outside the trees: PRF_msg and the key fingerprint.
#pragma once

#include <span>

#include "cpu/core/contract/tree_cache.h"
#include "cpu/core/hash/secret.h"
#include "cpu/lanes/isa.h"

namespace hashgrove::cpu {

// Keys the source from the operating system. Returns false when that has no entropy to give.
bool seed_masks(MaskSource& source);

// Masks change no result, so no other test would notice if they were all zero.
bool masks_give_known_answer(const Isa& isa);

KeyFingerprint masked_fingerprint(const Job& job, MaskSource& source);

class MaskedShake256 {
 public:
  explicit MaskedShake256(const MaskSource& source);

  void absorb(std::span<const uint8_t> bytes);
  // At most one block of output.
  void finish(std::span<uint8_t> out);

 private:
  void permute();

  struct State {
    MaskSource source;
    uint64_t shares[25][2];
    uint32_t position;
  };
  Wiped<State> state_{};
};

}  // namespace hashgrove::cpu
