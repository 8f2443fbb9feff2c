// The SHA extensions, as sha256_streams.h uses them.
#pragma once

#include <immintrin.h>

#include "cpu/lanes/sha256_streams.h"

namespace hashgrove::cpu {
namespace {

struct ShaNi {
  struct State {
    __m128i abef, cdgh;
  };

  static HG_INLINE State pack(Quad abcd, Quad efgh) {
    return {__m128i(__builtin_shufflevector(efgh, abcd, 1, 0, 5, 4)),
            __m128i(__builtin_shufflevector(efgh, abcd, 3, 2, 7, 6))};
  }

  static HG_INLINE void unpack(const State& state, Quad (&halves)[2]) {
    halves[0] = __builtin_shufflevector(Quad(state.abef), Quad(state.cdgh), 3, 2, 7, 6);
    halves[1] = __builtin_shufflevector(Quad(state.abef), Quad(state.cdgh), 1, 0, 5, 4);
  }

  static HG_INLINE void rounds(State& state, Quad input) {
    state.cdgh = _mm_sha256rnds2_epu32(state.cdgh, state.abef, __m128i(input));
    state.abef =
        _mm_sha256rnds2_epu32(state.abef, state.cdgh, _mm_shuffle_epi32(__m128i(input), 0x0e));
  }

  static HG_INLINE Quad extend(Quad m0, Quad m1, Quad m2, Quad m3) {
    const Quad partial = Quad(_mm_sha256msg1_epu32(__m128i(m0), __m128i(m1))) +
                         __builtin_shufflevector(m2, m3, 1, 2, 3, 4);
    return Quad(_mm_sha256msg2_epu32(__m128i(partial), __m128i(m3)));
  }
};

}  // namespace
}  // namespace hashgrove::cpu
