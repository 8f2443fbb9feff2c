// The SHA-256 and SHA-512 compression functions (FIPS 180-4), over any word type.
#pragma once

#include <utility>

#include "cpu/core/hash/word_ops.h"

namespace hashgrove {
namespace {

// SHA-256's constants are the upper halves of SHA-512's.
constexpr uint64_t kSha512Rounds[80] = {
    0x428a2f98d728ae22, 0x7137449123ef65cd, 0xb5c0fbcfec4d3b2f, 0xe9b5dba58189dbbc,
    0x3956c25bf348b538, 0x59f111f1b605d019, 0x923f82a4af194f9b, 0xab1c5ed5da6d8118,
    0xd807aa98a3030242, 0x12835b0145706fbe, 0x243185be4ee4b28c, 0x550c7dc3d5ffb4e2,
    0x72be5d74f27b896f, 0x80deb1fe3b1696b1, 0x9bdc06a725c71235, 0xc19bf174cf692694,
    0xe49b69c19ef14ad2, 0xefbe4786384f25e3, 0x0fc19dc68b8cd5b5, 0x240ca1cc77ac9c65,
    0x2de92c6f592b0275, 0x4a7484aa6ea6e483, 0x5cb0a9dcbd41fbd4, 0x76f988da831153b5,
    0x983e5152ee66dfab, 0xa831c66d2db43210, 0xb00327c898fb213f, 0xbf597fc7beef0ee4,
    0xc6e00bf33da88fc2, 0xd5a79147930aa725, 0x06ca6351e003826f, 0x142929670a0e6e70,
    0x27b70a8546d22ffc, 0x2e1b21385c26c926, 0x4d2c6dfc5ac42aed, 0x53380d139d95b3df,
    0x650a73548baf63de, 0x766a0abb3c77b2a8, 0x81c2c92e47edaee6, 0x92722c851482353b,
    0xa2bfe8a14cf10364, 0xa81a664bbc423001, 0xc24b8b70d0f89791, 0xc76c51a30654be30,
    0xd192e819d6ef5218, 0xd69906245565a910, 0xf40e35855771202a, 0x106aa07032bbd1b8,
    0x19a4c116b8d2d0c8, 0x1e376c085141ab53, 0x2748774cdf8eeb99, 0x34b0bcb5e19b48a8,
    0x391c0cb3c5c95a63, 0x4ed8aa4ae3418acb, 0x5b9cca4f7763e373, 0x682e6ff3d6b2b8a3,
    0x748f82ee5defb2fc, 0x78a5636f43172f60, 0x84c87814a1f0ab72, 0x8cc702081a6439ec,
    0x90befffa23631e28, 0xa4506cebde82bde9, 0xbef9a3f7b2c67915, 0xc67178f2e372532b,
    0xca273eceea26619c, 0xd186b8c721c0c207, 0xeada7dd6cde0eb1e, 0xf57d4f7fee6ed178,
    0x06f067aa72176fba, 0x0a637dc5a2c898a6, 0x113f9804bef90dae, 0x1b710b35131c471b,
    0x28db77f523047d84, 0x32caab7b40c72493, 0x3c9ebe0a15c9bebc, 0x431d67c49c100d4c,
    0x4cc5d4becb3e42b6, 0x597f299cfc657e2a, 0x5fcb6fab3ad6faec, 0x6c44198c4a475817,
};
constexpr uint64_t kSha512Initial[8] = {
    0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
    0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179,
};

// `Varying` has a bit for each message word that is neither a constant nor fixed along a chain.
// The other words are summed apart, so that the compiler folds them or hoists them out of the loop.
template <class Ops, uint32_t Varying = 0xffff>
class Sha2 {
 public:
  using Word = typename Ops::Word;
  static constexpr bool kWide = Ops::kBits == 64;
  static constexpr int kRounds = kWide ? 80 : 64;

  static HG_INLINE void initialize(Word (&state)[8]) {
    initialize(state, std::make_integer_sequence<int, 8>{});
  }

  // Runs rounds [First, Last). Variable i of round t lives in work[(i - t) mod 8].
  template <int First, int Last>
  static HG_INLINE void run(Word (&work)[8], Word (&block)[16]) {
    run_each<First>(work, block, std::make_integer_sequence<int, Last - First>{});
  }

  // Overwrites the block.
  static HG_INLINE void compress(Word (&state)[8], Word (&block)[16]) {
    Word work[8];
    load(work, state);
    run<0, kRounds>(work, block);
    feed_forward(state, work);
  }

  // The same in a fraction of the code, given the round constants in memory.
  static HG_INLINE void compress_looped(Word (&state)[8], Word (&block)[16],
                                        const Word* constants) {
    Word work[8];
    load(work, state);
    HG_NO_UNROLL
    for (int first = 0; first < kRounds; first += 16) {
      constexpr std::make_integer_sequence<int, 16> kSixteen;
      if (first != 0) extend_block(block, kSixteen);
      mix_each(
          work, [&](int i) { return block[i] + constants[first + i]; }, kSixteen);
    }
    feed_forward(state, work);
  }

  // The half of compress() that does not depend on the state: what each round takes in.
  static HG_INLINE void schedule(Word (&block)[16], Word (&inputs)[kRounds]) {
    HG_NO_UNROLL
    for (int first = 0; first < kRounds; first += 16) {
      if (first != 0) extend_block(block, std::make_integer_sequence<int, 16>{});
      HG_UNROLL
      for (int i = 0; i < 16; ++i) {
        inputs[first + i] = block[i] + (kSha512Rounds[first + i] >> (64 - Ops::kBits));
      }
    }
  }

  // The other half. `input(round)` reads a schedule.
  template <class Input>
  static HG_INLINE void compress_scheduled(Word (&state)[8], const Input& input) {
    Word work[8];
    load(work, state);
    HG_NO_UNROLL
    for (int first = 0; first < kRounds; first += 16) {
      mix_each(
          work, [&](int i) { return input(first + i); }, std::make_integer_sequence<int, 16>{});
    }
    feed_forward(state, work);
  }

 private:
  static HG_INLINE void load(Word (&work)[8], const Word (&state)[8]) {
    HG_UNROLL
    for (int i = 0; i < 8; ++i) work[i] = state[i];
  }

  static HG_INLINE void feed_forward(Word (&state)[8], const Word (&work)[8]) {
    HG_UNROLL
    for (int i = 0; i < 8; ++i) state[i] += work[i];
  }

  template <uint64_t Constant>
  static HG_INLINE Word constant() {
    return Ops::splat(static_cast<typename Ops::Scalar>(Constant >> (64 - Ops::kBits)));
  }

  template <int... Index>
  static HG_INLINE void initialize(Word (&state)[8], std::integer_sequence<int, Index...>) {
    ((state[Index] = constant<kSha512Initial[Index]>()), ...);
  }

  HG_SHARED static constexpr bool varies(int round) {
    uint32_t window = Varying;
    constexpr uint32_t kTaps = 1U << 0 | 1U << 1 | 1U << 9 | 1U << 14;
    for (int i = 0; i < round; ++i) window = window >> 1 | ((window & kTaps) != 0 ? 1U << 15 : 0);
    return (window & 1) != 0;
  }

  // The rotations of section 4.1. The last of a small sigma's three is a shift.
  struct Counts {
    int first, second, third;
  };
  static constexpr Counts kBigSigma0 = kWide ? Counts{28, 34, 39} : Counts{2, 13, 22};
  static constexpr Counts kBigSigma1 = kWide ? Counts{14, 18, 41} : Counts{6, 11, 25};
  static constexpr Counts kSmallSigma0 = kWide ? Counts{1, 8, 7} : Counts{7, 18, 3};
  static constexpr Counts kSmallSigma1 = kWide ? Counts{19, 61, 6} : Counts{17, 19, 10};

  template <Counts By>
  static HG_INLINE Word big_sigma(Word x) {
    return Ops::xor3(Ops::template rotate_right<By.first>(x),
                     Ops::template rotate_right<By.second>(x),
                     Ops::template rotate_right<By.third>(x));
  }

  template <Counts By, int Source>
  static HG_INLINE Word small_sigma(const Word (&block)[16]) {
    using Use = std::conditional_t<varies(Source), Ops, PlainOps<Word, typename Ops::Scalar>>;
    const Word x = block[Source % 16];
    return Use::xor3(Use::template rotate_right<By.first>(x),
                     Use::template rotate_right<By.second>(x), x >> By.third);
  }

  template <int T>
  static HG_INLINE void extend(Word (&block)[16]) {
    const Word terms[4] = {block[T % 16], block[(T - 7) % 16],
                           small_sigma<kSmallSigma0, T - 15>(block),
                           small_sigma<kSmallSigma1, T - 2>(block)};
    constexpr bool kVaries[4] = {varies(T - 16), varies(T - 7), varies(T - 15), varies(T - 2)};
    Word sum{};
    HG_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (!kVaries[i]) sum += terms[i];
    }
    bool sum_varies = false;
    HG_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (kVaries[i]) sum = sum_varies ? Ops::add(terms[i], sum) : terms[i] + sum;
      sum_varies = sum_varies || kVaries[i];
    }
    block[T % 16] = sum;
  }

  // `input` is the round's message word plus its constant.
  template <int T>
  static HG_INLINE void mix(Word (&work)[8], Word input) {
    constexpr int kA = 80 - T;
    const Word a = work[kA % 8];
    const Word e = work[(kA + 4) % 8];
    Word& d = work[(kA + 3) % 8];
    Word& h = work[(kA + 7) % 8];
    // The terms that depend on the previous round come last, to keep the critical path short.
    Word sum = varies(T) ? Ops::add(h, input) : h + input;
    sum = Ops::add(sum, Ops::choose(e, work[(kA + 5) % 8], work[(kA + 6) % 8]));
    sum = Ops::add(sum, big_sigma<kBigSigma1>(e));
    d = Ops::add(d, sum);
    h = Ops::add(sum, Ops::add(Ops::majority(a, work[(kA + 1) % 8], work[(kA + 2) % 8]),
                               big_sigma<kBigSigma0>(a)));
  }

  template <int T>
  static HG_INLINE void round(Word (&work)[8], Word (&block)[16], Word k) {
    if constexpr (T >= 16) extend<T>(block);
    mix<T>(work, block[T % 16] + k);
  }

  template <int First, int... Offset>
  static HG_LATE_INLINE void run_each(Word (&work)[8], Word (&block)[16],
                                      std::integer_sequence<int, Offset...>) {
    (round<First + Offset>(work, block, constant<kSha512Rounds[First + Offset]>()), ...);
  }

  template <int... T>
  static HG_INLINE void extend_block(Word (&block)[16], std::integer_sequence<int, T...>) {
    (extend<16 + T>(block), ...);
  }

  template <class Input, int... T>
  static HG_INLINE void mix_each(Word (&work)[8], const Input& input,
                                 std::integer_sequence<int, T...>) {
    (mix<T>(work, input(T)), ...);
  }
};

}  // namespace
}  // namespace hashgrove
