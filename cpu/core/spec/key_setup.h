// Turns a key's bytes into its KeyState.
#pragma once

#include "cpu/core/hash/sha2.h"
#include "cpu/core/spec/address.h"
#include "cpu/core/spec/key_state.h"

namespace hashgrove {
namespace {

// Both seeds are words in memory order, zero past n bytes.
HG_INLINE void set_up_key(Family family, bool sha512, const uint32_t* sk_seed,
                          const uint32_t* pk_seed, KeyState& key) {
  uint32_t block[16] = {};
  HG_UNROLL
  for (int i = 0; i < 8; ++i) {
    key.secret[i] = wire_word(family, sk_seed[i]);
    key.seed[i] = block[i] = wire_word(family, pk_seed[i]);
  }
  if (sha512) {
    using Hash = Sha2<PlainOps<uint64_t>>;
    uint64_t wide_block[16] = {};
    HG_UNROLL
    for (size_t i = 0; i < 4; ++i) wide_block[i] = uint64_t{block[2 * i]} << 32 | block[2 * i + 1];
    uint64_t state[8];
    Hash::initialize(state);
    Hash::compress(state, wide_block);
    HG_UNROLL
    for (int i = 0; i < 16; ++i) {
      key.wide_seed[i] = static_cast<uint32_t>(i % 2 == 0 ? state[i / 2] >> 32 : state[i / 2]);
    }
  }
  if (family == Family::sha2) {
    using Hash = Sha2<PlainOps<uint32_t>>;
    Hash::initialize(key.seed);
    Hash::compress(key.seed, block);
  }
}

}  // namespace
}  // namespace hashgrove
