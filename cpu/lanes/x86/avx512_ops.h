// The rounds' operations in AVX-512.
#pragma once

#include <immintrin.h>

#include "cpu/lanes/lane_ops.h"

namespace hashgrove::cpu {
namespace {

template <class Scalar>
struct Avx512Ops : LaneOps<Scalar, 64 / sizeof(Scalar)> {
  using Base = LaneOps<Scalar, 64 / sizeof(Scalar)>;
  using Word = typename Base::Word;

  template <int Table>
  static HG_INLINE Word logic(Word a, Word b, Word c) {
    return Word(_mm512_ternarylogic_epi64(__m512i(a), __m512i(b), __m512i(c), Table));
  }
  static HG_INLINE Word xor3(Word a, Word b, Word c) { return logic<0x96>(a, b, c); }
  // The instruction overwrites its first operand, so that is the one whose life ends soonest.
  static HG_INLINE Word choose(Word mask, Word a, Word b) { return logic<0xb8>(b, mask, a); }
  static HG_INLINE Word majority(Word a, Word b, Word c) { return logic<0xe8>(c, b, a); }
  static HG_INLINE Word chi(Word a, Word b, Word c) { return logic<0xd2>(a, b, c); }

  static HG_INLINE Word load(const Row& row, uint32_t first) {
    if constexpr (sizeof(Scalar) == 4) {
      return Base::load(row, first);
    } else {
      const __m256i narrow = _mm256_load_si256(reinterpret_cast<const __m256i*>(&row.lane[first]));
      return Word(_mm512_maskz_cvtepu32_epi64(0xff, narrow));
    }
  }
};

}  // namespace
}  // namespace hashgrove::cpu
