// The Keccak-f[1600] permutation (FIPS 202), over any word type.
#pragma once

#include <utility>

#include "cpu/core/hash/word_ops.h"

namespace hashgrove {
namespace {

constexpr int kShake256RateLanes = 17;
constexpr uint64_t kShakeFirstPad = 0x1f;
constexpr uint64_t kShakeLastPad = uint64_t{1} << 63;

#ifdef __CUDACC__
__constant__
#endif
    const uint64_t kKeccakRoundConstants[24] = {
        0x0000000000000001, 0x0000000000008082, 0x800000000000808a, 0x8000000080008000,
        0x000000000000808b, 0x0000000080000001, 0x8000000080008081, 0x8000000000008009,
        0x000000000000008a, 0x0000000000000088, 0x0000000080008009, 0x000000008000000a,
        0x000000008000808b, 0x800000000000008b, 0x8000000000008089, 0x8000000000008003,
        0x8000000000008002, 0x8000000000000080, 0x000000000000800a, 0x800000008000000a,
        0x8000000080008081, 0x8000000000008080, 0x0000000080000001, 0x8000000080008008,
};

template <class Ops>
class Keccak {
 public:
  using Word = typename Ops::Word;

  // The first and last rounds stand outside the loop, where constant inputs fold and unused
  // outputs drop. Unrolling further overflows the instruction caches.
  static HG_INLINE void permute(Word (&state)[25]) {
    Word other[25];
    round(state, other, 0);
    HG_NO_UNROLL
    for (int index = 1; index < 23; index += 2) {
      round(other, state, index);
      round(state, other, index + 1);
    }
    round(other, state, 23);
  }

 private:
  // Algorithm 2 of FIPS 202.
  HG_SHARED static constexpr int rotation(int lane) {
    int x = 1;
    int y = 0;
    for (int t = 0; t < 24; ++t) {
      if (x + 5 * y == lane) return (t + 1) * (t + 2) / 2 % 64;
      const int next_y = (2 * x + 3 * y) % 5;
      x = y;
      y = next_y;
    }
    return 0;
  }

  // Theta, rho and pi for one column. Column by column, few values are live at once.
  template <int X, int... Y>
  static HG_INLINE void move_column(const Word (&in)[25], const Word (&parity)[5],
                                    Word (&moved)[25], std::integer_sequence<int, Y...>) {
    const auto effect = Ops::template column_effect<Ops>(parity[(X + 4) % 5], parity[(X + 1) % 5]);
    ((moved[Y + 5 * ((2 * X + 3 * Y) % 5)] =
          Ops::template theta_rho<Ops, rotation(X + 5 * Y)>(in[X + 5 * Y], effect)),
     ...);
  }

  static HG_INLINE void round(const Word (&in)[25], Word (&out)[25], int index) {
    Word parity[5];
    HG_UNROLL
    for (int x = 0; x < 5; ++x) {
      parity[x] = Ops::xor3(Ops::xor3(in[x], in[x + 5], in[x + 10]), in[x + 15], in[x + 20]);
    }
    Word moved[25];
    constexpr std::make_integer_sequence<int, 5> kRows;
    move_column<0>(in, parity, moved, kRows);
    move_column<1>(in, parity, moved, kRows);
    move_column<2>(in, parity, moved, kRows);
    move_column<3>(in, parity, moved, kRows);
    move_column<4>(in, parity, moved, kRows);
    HG_UNROLL
    for (int i = 0; i < 25; ++i) {
      const int row = i - i % 5;
      out[i] = Ops::chi(moved[i], moved[row + (i + 1) % 5], moved[row + (i + 2) % 5]);
    }
    out[0] = out[0] ^ Ops::splat(kKeccakRoundConstants[index]);
  }
};

}  // namespace
}  // namespace hashgrove
