// The rounds' operations in NEON.
#pragma once

#include <arm_neon.h>

#include "cpu/lanes/lane_ops.h"

namespace hashgrove::cpu {
namespace {

// Shift-and-insert makes a rotation two instructions in place of three.
struct NeonOps32 : LaneOps<uint32_t, 4> {
  template <int Count>
  static HG_INLINE Word rotate_right(Word x) {
    return vsriq_n_u32(x << (32 - Count), x, Count);
  }
  static HG_INLINE Word choose(Word mask, Word a, Word b) { return vbslq_u32(mask, a, b); }
  static HG_INLINE Word majority(Word a, Word b, Word c) { return vbslq_u32(a ^ b, c, b); }
};

struct NeonOps64 : LaneOps<uint64_t, 2> {
  template <int Count>
  static HG_INLINE Word rotate_right(Word x) {
    if constexpr (Count == 64) {
      return x;
    } else {
      return vsriq_n_u64(x << (64 - Count), x, Count);
    }
  }
  static HG_INLINE Word choose(Word mask, Word a, Word b) { return vbslq_u64(mask, a, b); }
  static HG_INLINE Word majority(Word a, Word b, Word c) { return vbslq_u64(a ^ b, c, b); }
};

}  // namespace
}  // namespace hashgrove::cpu
