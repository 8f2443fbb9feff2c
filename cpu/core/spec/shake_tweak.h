// F, PRF, H and T for the SHAKE sets (FIPS 205, section 11.1). Inputs and outputs are 32-bit
// words held in 64-bit lanes.
#pragma once

#include "cpu/core/hash/keccak.h"
#include "cpu/core/spec/address.h"

namespace hashgrove {
namespace {

// PK.seed and the address, which start every input.
template <class Ops, int Words>
struct ShakePrefix {
  using Word = typename Ops::Word;
  static constexpr int kNodeLanes = Words / 2;
  static constexpr int kLanes = kNodeLanes + 4;
  Word lanes[kLanes];

  template <class Seed>
  HG_INLINE ShakePrefix(const Seed& seed, const AddressOf<Word>& address) {
    HG_UNROLL
    for (int i = 0; i < kNodeLanes; ++i) lanes[i] = seed(2 * i) | seed(2 * i + 1) << 32;
    lanes[kNodeLanes] = address.layer << 24;
    lanes[kNodeLanes + 1] = big_endian(address.tree_high, address.tree_low);
    lanes[kNodeLanes + 2] = big_endian(address.type, address.keypair);
    lanes[kNodeLanes + 3] = big_endian(address.chain_or_height, address.step_or_index);
  }

  // Steps along a chain stay below 256, so only the address's last byte changes.
  HG_INLINE void advance() { lanes[kLanes - 1] += uint64_t{1} << 56; }

  // The padded block that hashes one node, with zeros in the node's place.
  HG_INLINE void start_block(Word (&state)[25]) const {
    HG_UNROLL
    for (int i = 0; i < 25; ++i) state[i] = i < kLanes ? lanes[i] : Word{};
    state[kLanes + kNodeLanes] = Ops::splat(kShakeFirstPad);
    state[kShake256RateLanes - 1] = Ops::splat(kShakeLastPad);
  }

 private:
  static HG_INLINE Word big_endian(Word first, Word second) {
    Word x = first | second << 32;
    x = (x & 0x00ff00ff00ff00ff) << 8 | (x >> 8 & 0x00ff00ff00ff00ff);
    return (x & 0x0000ffff0000ffff) << 16 | (x >> 16 & 0x0000ffff0000ffff);
  }
};

// Applies F or PRF again and again, advancing the address. The value is in whole 64-bit lanes.
template <class Ops, int Words>
class ShakeChain {
 public:
  using Word = typename Ops::Word;

  template <class Seed>
  HG_INLINE ShakeChain(const Seed& seed, const AddressOf<Word>& address) : prefix_(seed, address) {}

  HG_INLINE void step(Word (&value)[Words / 2]) {
    Word state[25];
    prefix_.start_block(state);
    HG_UNROLL
    for (int i = 0; i < Words / 2; ++i) state[Prefix::kLanes + i] = value[i];
    Keccak<Ops>::permute(state);
    HG_UNROLL
    for (int i = 0; i < Words / 2; ++i) value[i] = state[i];
    prefix_.advance();
  }

 private:
  using Prefix = ShakePrefix<Ops, Words>;
  Prefix prefix_;
};

// H and T. Nodes is 2 for H, or 0 to hash `nodes` nodes.
template <class Ops, int Words, int Nodes>
struct ShakeTweak {
  using Word = typename Ops::Word;

  template <class Seed, class Input>
  static HG_INLINE void hash(const Seed& seed, const AddressOf<Word>& address, const Input& input,
                             int nodes, Word (&out)[Words]) {
    using Prefix = ShakePrefix<Ops, Words>;
    const Prefix prefix(seed, address);
    const int count = (Nodes == 0 ? nodes : Nodes) * Prefix::kNodeLanes;
    Word state[25];
    HG_UNROLL
    for (int i = 0; i < 25; ++i) state[i] = i < Prefix::kLanes ? prefix.lanes[i] : Word{};
    HG_NO_UNROLL
    for (int first = -Prefix::kLanes; first <= count; first += kShake256RateLanes) {
      HG_UNROLL
      for (int i = 0; i < kShake256RateLanes; ++i) {
        const int lane = first + i;
        if (lane >= 0 && lane < count) state[i] ^= input(2 * lane) | input(2 * lane + 1) << 32;
        if (lane == count) state[i] ^= kShakeFirstPad;
      }
      if (first + kShake256RateLanes > count) state[kShake256RateLanes - 1] ^= kShakeLastPad;
      Keccak<Ops>::permute(state);
    }
    HG_UNROLL
    for (int i = 0; i < Words; ++i) out[i] = i % 2 == 0 ? state[i / 2] : state[i / 2] >> 32;
  }
};

}  // namespace
}  // namespace hashgrove
