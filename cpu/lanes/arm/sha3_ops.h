// Keccak's operations in the Armv8.2 SHA3 instructions.
#pragma once

#include <arm_neon.h>

#include "cpu/lanes/lane_ops.h"

namespace hashgrove::cpu {
namespace {

struct Sha3Ops : LaneOps<uint64_t, 2> {
  using ColumnEffect = Word;

  static HG_INLINE Word xor3(Word a, Word b, Word c) { return veor3q_u64(a, b, c); }
  static HG_INLINE Word chi(Word a, Word b, Word c) { return vbcaxq_u64(a, c, b); }
  template <class>
  static HG_INLINE Word column_effect(Word left, Word right) {
    return vrax1q_u64(left, right);
  }
  template <class, int LeftRotation>
  static HG_INLINE Word theta_rho(Word lane, Word effect) {
    if constexpr (LeftRotation == 0) {
      return lane ^ effect;
    } else {
      return vxarq_u64(lane, effect, 64 - LeftRotation);
    }
  }
};

}  // namespace
}  // namespace hashgrove::cpu
