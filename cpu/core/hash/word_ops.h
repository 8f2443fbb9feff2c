// The operations that the hash rounds are written in. A target derives from PlainOps and replaces
// those it has a better instruction for.
//
// The headers that use these keep their code in an unnamed namespace: the linker must never hand
// a baseline caller the copy that was compiled for AVX-512.
#pragma once

#include <cstdint>

#include "cpu/core/hash/compiler.h"

namespace hashgrove {
namespace {

template <class WordType, class ScalarType = WordType>
struct PlainOps {
  using Word = WordType;
  using Scalar = ScalarType;
  static constexpr int kBits = 8 * sizeof(Scalar);
  static constexpr int kWidth = sizeof(Word) * 8 / kBits;

  static HG_INLINE Word splat(Scalar value) { return Word{} + value; }
  // For sums that change at each step. Sums of constants use `+`, so that they fold.
  static HG_INLINE Word add(Word a, Word b) { return a + b; }
  static HG_INLINE Word xor3(Word a, Word b, Word c) { return a ^ (b ^ c); }
  static HG_INLINE Word choose(Word mask, Word a, Word b) { return ((a ^ b) & mask) ^ b; }
  static HG_INLINE Word majority(Word a, Word b, Word c) { return ((a ^ b) & (b ^ c)) ^ b; }
  static HG_INLINE Word chi(Word a, Word b, Word c) { return a ^ (~b & c); }

  template <int Count>
  static HG_INLINE Word rotate_right(Word x) {
    if constexpr (Count % kBits == 0) {
      return x;
    } else {
      return x >> Count | x << (kBits - Count);
    }
  }

  // Keccak's theta and rho, in the two halves that Arm has instructions for.
  struct ColumnEffect {
    Word left, right;
  };
  template <class Ops>
  static HG_INLINE ColumnEffect column_effect(Word left, Word right) {
    return {left, Ops::template rotate_right<63>(right)};
  }
  template <class Ops, int LeftRotation>
  static HG_INLINE Word theta_rho(Word lane, const ColumnEffect& effect) {
    return Ops::template rotate_right<64 - LeftRotation>(
        Ops::xor3(lane, effect.left, effect.right));
  }
};

}  // namespace
}  // namespace hashgrove
