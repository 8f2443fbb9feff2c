// Keccak on two shares whose XOR is the state, with fresh masks for each permutation.
#pragma once

#include "cpu/core/spec/shake_tweak.h"
#include "cpu/lanes/lane_ops.h"

namespace hashgrove::cpu {
namespace {

// Stops the compiler from regrouping an expression so that it would join two shares.
template <class Word>
HG_INLINE Word opaque(Word word) {
  if constexpr (sizeof(Word) == 8) {
    asm("" : "+r"(word));
  } else {
#ifdef __aarch64__
    asm("" : "+w"(word));
#else
    asm("" : "+v"(word));
#endif
  }
  return word;
}

template <class Ops>
struct MaskedOps {
  struct Word {
    typename Ops::Word a, b;
    HG_INLINE Word operator^(const Word& other) const { return {a ^ other.a, b ^ other.b}; }
  };
  struct ColumnEffect {
    typename Ops::ColumnEffect a, b;
  };

  static HG_INLINE Word share(typename Ops::Word value, typename Ops::Word mask) {
    return {opaque(value ^ mask), opaque(mask)};
  }
  static HG_INLINE Word refresh(const Word& x, typename Ops::Word mask) {
    return {opaque(x.a ^ mask), opaque(x.b ^ mask)};
  }

  static HG_INLINE Word splat(uint64_t value) { return {Ops::splat(value), Ops::splat(0)}; }
  static HG_INLINE Word xor3(const Word& x, const Word& y, const Word& z) {
    return {Ops::xor3(x.a, y.a, z.a), Ops::xor3(x.b, y.b, z.b)};
  }
  // Each partial sum includes a share of x, which hides it.
  static HG_INLINE Word chi(const Word& x, const Word& y, const Word& z) {
    return {Ops::chi(opaque(Ops::chi(x.a, y.a, z.a)), y.a, z.b),
            opaque(x.b ^ (y.b & z.b)) ^ (y.b & z.a)};
  }
  template <class>
  static HG_INLINE ColumnEffect column_effect(const Word& left, const Word& right) {
    return {Ops::template column_effect<Ops>(left.a, right.a),
            Ops::template column_effect<Ops>(left.b, right.b)};
  }
  template <class, int LeftRotation>
  static HG_INLINE Word theta_rho(const Word& lane, const ColumnEffect& effect) {
    return {Ops::template theta_rho<Ops, LeftRotation>(lane.a, effect.a),
            Ops::template theta_rho<Ops, LeftRotation>(lane.b, effect.b)};
  }
};

// Enough masks for a permutation's state and one node. Each 32-bit lane is a ChaCha12 block.
template <class Word>
class Masks {
 public:
  static constexpr int kCount = 32;

  explicit Masks(MaskSource& source) {
    generate(source, words_);
    generate(source, words_ + 16);
  }
  HG_INLINE Word operator[](int index) const { return words_[index]; }

 private:
  static constexpr uint32_t kBlocks = sizeof(Word) / 4;
  using Lanes = Vector<uint32_t, kBlocks>;

  template <int Rotation>
  static HG_INLINE void mix(Lanes& sum, Lanes addend, Lanes& target) {
    sum += addend;
    target ^= sum;
    target = target << Rotation | target >> (32 - Rotation);
  }

  static HG_INLINE void quarter_round(Lanes& a, Lanes& b, Lanes& c, Lanes& d) {
    mix<16>(a, b, d);
    mix<12>(c, d, b);
    mix<8>(a, b, d);
    mix<7>(c, d, b);
  }

  [[gnu::noinline]] static void generate(MaskSource& source, Word* out) {
    constexpr uint32_t kConstants[4] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574};
    Lanes start[16] = {};
    for (int i = 0; i < 4; ++i) start[i] += kConstants[i];
    for (int i = 0; i < 8; ++i) start[4 + i] += source.key[i];
    start[12] += source.counter++;
    for (uint32_t block = 0; block < kBlocks; ++block) start[13][block] = block;
    start[14] += source.stream;
    Lanes x[16];
    HG_UNROLL
    for (int i = 0; i < 16; ++i) x[i] = start[i];
    for (int round = 0; round < 12; round += 2) {
      HG_UNROLL
      for (int i = 0; i < 4; ++i) quarter_round(x[i], x[4 + i], x[8 + i], x[12 + i]);
      HG_UNROLL
      for (int i = 0; i < 4; ++i) {
        quarter_round(x[i], x[4 + (i + 1) % 4], x[8 + (i + 2) % 4], x[12 + (i + 3) % 4]);
      }
    }
    HG_UNROLL
    for (int i = 0; i < 16; ++i) out[i] = __builtin_bit_cast(Word, x[i] + start[i]);
  }

  Word words_[kCount];
};

template <class Ops>
[[gnu::noinline]] void permute_masked(typename MaskedOps<Ops>::Word (&state)[25]) {
  Keccak<MaskedOps<Ops>>::permute(state);
}

// PRF and then F. Only the last value is unmasked: it is a public key or part of the signature.
template <class Ops, int Words>
void run_masked_chains(const LaneInput& input, const ChainRun& run, uint32_t lanes) {
  using Masked = MaskedOps<Ops>;
  using Prefix = ShakePrefix<Ops, Words>;
  constexpr int kNodeLanes = Words / 2;
  for (uint32_t first = 0; first < lanes; first += Ops::kWidth) {
    ChainValue<Ops, Words> plain;
    plain.load(input.key.secret, first);
    typename Masked::Word value[kNodeLanes];
    auto address = load_address<Ops>(input.address, first);
    Prefix chain_prefix(row_reader<Ops>(input.key.seed, first), address);
    address.type = Ops::splat(run.prf_type);
    const Prefix prf_prefix(row_reader<Ops>(input.key.seed, first), address);
    for (uint32_t step = 0; step <= run.steps; ++step) {
      const Masks<typename Ops::Word> masks(*run.masks);
      typename Ops::Word block[25];
      (step == 0 ? prf_prefix : chain_prefix).start_block(block);
      typename Masked::Word state[25];
      for (int i = 0; i < 25; ++i) state[i] = Masked::share(block[i], masks[i]);
      for (int i = 0; i < kNodeLanes; ++i) {
        if (step == 0) value[i] = Masked::share(plain.lanes[i], masks[25 + i]);
        state[Prefix::kLanes + i] = Masked::refresh(value[i], masks[Prefix::kLanes + i]);
      }
      permute_masked<Ops>(state);
      for (int i = 0; i < kNodeLanes; ++i) value[i] = state[i];
      if (step != 0) chain_prefix.advance();
    }
    for (int i = 0; i < kNodeLanes; ++i) plain.lanes[i] = value[i].a ^ value[i].b;
    plain.store(run.value, first);
  }
}

template <class Ops>
void draw_masks(MaskSource& source, void* out) {
  const Masks<typename Ops::Word> masks(source);
  __builtin_memcpy(out, &masks, sizeof masks);
}

}  // namespace
}  // namespace hashgrove::cpu
