// The rounds' operations in AVX2.
#pragma once

#include <immintrin.h>

#include "cpu/lanes/lane_ops.h"

namespace hashgrove::cpu {
namespace {

struct Avx2Ops64 : LaneOps<uint64_t, 4> {
  static HG_INLINE Word load(const Row& row, uint32_t first) {
    return Word(
        _mm256_cvtepu32_epi64(_mm_load_si128(reinterpret_cast<const __m128i*>(&row.lane[first]))));
  }

  // AVX2 has no rotation, but a shuffle moves whole bytes and an addition shifts by one.
  template <int Count>
  static HG_INLINE Word rotate_right(Word x) {
    if constexpr (Count == 63) {
      return x >> 63 | (x + x);
    } else if constexpr (Count == 8 || Count == 56) {
      constexpr uint64_t kOrder =
          uint64_t{0x0706050403020100} >> Count | uint64_t{0x0706050403020100} << (64 - Count);
      constexpr uint64_t kUpper = kOrder + 0x0808080808080808;
      return Word(_mm256_shuffle_epi8(__m256i(x), __m256i(Word{kOrder, kUpper, kOrder, kUpper})));
    } else {
      return LaneOps::rotate_right<Count>(x);
    }
  }
};

}  // namespace
}  // namespace hashgrove::cpu
