// F, PRF, H and T for the SHA2 sets (FIPS 205, section 11.2). Each starts from the state that
// follows the padded PK.seed block.
#pragma once

#include "cpu/core/hash/sha2.h"
#include "cpu/core/spec/address.h"

namespace hashgrove {
namespace {

// The word that holds the last `Bytes` bytes of `first` and then the start of `second`.
template <int Bytes, class Word>
HG_INLINE Word straddle(Word first, Word second) {
  return first << (32 - 8 * Bytes) | second >> (8 * Bytes);
}

// 32-bit word `index` of: the compressed address ADRSc, `count` words of input, and the first pad
// byte. In a 64-bit lane the upper half of the result is not defined.
//
//   byte  | 0     | 1 to 8 | 9    | 10 to 13 | 14 to 17        | 18 to 21      | from 22
//   field | layer | tree   | type | key pair | chain or height | step or index | input
template <class Word, class Input>
HG_INLINE Word sha2_message_word(const AddressOf<Word>& address, const Input& input, int count,
                                 int index) {
  switch (index) {
    case 0:
      return straddle<1>(address.layer, address.tree_high);
    case 1:
      return straddle<1>(address.tree_high, address.tree_low);
    case 2:
      return address.tree_low << 24 | straddle<2>(address.type, address.keypair);
    case 3:
      return straddle<2>(address.keypair, address.chain_or_height);
    case 4:
      return straddle<2>(address.chain_or_height, address.step_or_index);
    case 5:
      return straddle<2, Word>(address.step_or_index, input(0));
    default:
      break;
  }
  if (index < count + 5) return straddle<2, Word>(input(index - 6), input(index - 5));
  return index == count + 5 ? input(count - 1) << 16 | 0x8000 : Word{};
}

constexpr uint32_t kSha2AddressBytes = 22;

// Applies F or PRF again and again, advancing the address. The five rounds that read only the
// address run once.
template <class Ops, int Words>
class Sha256Chain {
 public:
  using Word = typename Ops::Word;

  template <class Seed>
  HG_INLINE Sha256Chain(const Seed& seed, const AddressOf<Word>& address)
      : step_(address.step_or_index << 16) {
    Word block[16] = {};
    HG_UNROLL
    for (int i = 0; i < kFixedWords; ++i) {
      block[i] = fixed_[i] = sha2_message_word(
          address, [](int) { return Word{}; }, Words, i);
    }
    HG_UNROLL
    for (int i = 0; i < 8; ++i) head_[i] = seed(i);
    HG_UNROLL
    for (int i = 0; i < Words; ++i) seed_[i] = head_[i];
    Hash::template run<0, kFixedWords>(head_, block);
  }

  HG_INLINE void step(Word (&value)[Words]) {
    Word block[16] = {};
    HG_UNROLL
    for (int i = 0; i < kFixedWords; ++i) block[i] = fixed_[i];
    block[5] = step_ | value[0] >> 16;
    HG_UNROLL
    for (int i = 1; i < Words; ++i) block[5 + i] = value[i - 1] << 16 | value[i] >> 16;
    block[5 + Words] = value[Words - 1] << 16 | 0x8000;
    block[15] = Ops::splat(8 * (64 + kSha2AddressBytes + 4 * Words));
    Word work[8];
    HG_UNROLL
    for (int i = 0; i < 8; ++i) work[i] = head_[i];
    Hash::template run<kFixedWords, 64>(work, block);
    HG_UNROLL
    for (int i = 0; i < Words; ++i) value[i] = Ops::add(work[i], seed_[i]);
    step_ += 1 << 16;
  }

 private:
  static constexpr int kFixedWords = 5;
  using Hash = Sha2<Ops, ((2U << Words) - 1) << kFixedWords>;
  Word seed_[Words];
  Word head_[8];
  Word fixed_[kFixedWords];
  Word step_;
};

// H and T, with SHA-256 or SHA-512 as the lanes of Ops are 32 or 64 bits wide. `seed(i)`,
// `input(i)` and `out` are 32-bit words. Nodes is 2 for H, or 0 to hash `nodes` nodes.
template <class Ops, int Words, int Nodes, template <class, uint32_t> class Function = Sha2>
struct Sha2Tweak {
  using Word = typename Ops::Word;

  template <class Seed, class Input>
  static HG_INLINE void hash(const Seed& seed, const AddressOf<Word>& address, const Input& input,
                             int nodes, Word (&out)[Words]) {
    constexpr int kParts = Ops::kBits / 32;
    constexpr int kBlockBytes = 64 * kParts;
    constexpr uint32_t kVarying = Nodes == 0 ? 0xffff : (2U << (Nodes * Words + 5) / kParts) - 1;
    const int count = (Nodes == 0 ? nodes : Nodes) * Words;
    const int bytes = static_cast<int>(kSha2AddressBytes) + 4 * count;
    const int blocks = (bytes + 8 * kParts) / kBlockBytes + 1;
    Word state[8];
    HG_UNROLL
    for (int i = 0; i < 8; ++i) state[i] = join(seed, i);
    HG_NO_UNROLL
    for (int index = 0; index < blocks; ++index) {
      Word block[16];
      const int first = 16 * kParts * index;
      if (index > 0 && first + 16 * kParts <= count + 5) {
        const auto inner = [&](int i) {
          return input(first + i - 6) << 16 | input(first + i - 5) >> 16;
        };
        HG_UNROLL
        for (int i = 0; i < 16; ++i) block[i] = join(inner, i);
      } else {
        HG_UNROLL
        for (int i = 0; i < 16; ++i) {
          const auto part = [&](int j) {
            return sha2_message_word(address, input, count, first + j);
          };
          block[i] = join(part, i);
        }
      }
      if (index == blocks - 1)
        block[15] = Ops::splat(8 * static_cast<uint32_t>(kBlockBytes + bytes));
      Function<Ops, kVarying>::compress(state, block);
    }
    HG_UNROLL
    for (int i = 0; i < Words; ++i) {
      if constexpr (kParts == 1) {
        out[i] = state[i];
      } else {
        out[i] = i % 2 == 0 ? state[i / 2] >> 32 : state[i / 2];
      }
    }
  }

 private:
  template <class Source>
  static HG_INLINE Word join(const Source& source, int index) {
    if constexpr (Ops::kBits == 32) {
      return source(index);
    } else {
      return source(2 * index) << 32 | (source(2 * index + 1) & 0xffffffff);
    }
  }
};

}  // namespace
}  // namespace hashgrove
