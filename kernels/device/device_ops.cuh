// The hash rounds' operations on the GPU. Logic and shifts fill the integer pipe, so whatever the
// multiply pipe can do goes there.
#pragma once

#include "cpu/core/hash/sha2.h"

namespace hashgrove::gpu {
namespace {

// The compiler cannot know that this is 1, so it keeps the multiplications by it. No such product
// may add a constant: that would move it out of its uniform register, and cost a quarter of the
// rate.
__constant__ uint32_t one = 1;

template <uint8_t Table>
HG_INLINE uint32_t logic(uint32_t a, uint32_t b, uint32_t c) {
  uint32_t result;
  asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(result) : "r"(a), "r"(b), "r"(c), "n"(Table));
  return result;
}

HG_INLINE uint32_t multiply_add(uint32_t a, uint32_t b, uint32_t c) {
  uint32_t result;
  asm("mad.lo.u32 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
  return result;
}

struct Halves {
  uint32_t low, high;
};
HG_INLINE Halves split(uint64_t x) {
  Halves halves;
  asm("mov.b64 {%0, %1}, %2;" : "=r"(halves.low), "=r"(halves.high) : "l"(x));
  return halves;
}
HG_INLINE uint64_t join(uint32_t low, uint32_t high) {
  uint64_t x;
  asm("mov.b64 %0, {%1, %2};" : "=l"(x) : "r"(low), "r"(high));
  return x;
}

constexpr uint8_t kXor3 = 0x96, kChoose = 0xca, kMajority = 0xe8, kChi = 0xd2;

struct Ops32 : PlainOps<uint32_t> {
  static HG_INLINE Word add(Word a, Word b) { return multiply_add(a, one, b); }
  static HG_INLINE Word choose(Word a, Word b, Word c) { return logic<kChoose>(a, b, c); }
  static HG_INLINE Word majority(Word a, Word b, Word c) { return logic<kMajority>(a, b, c); }
};

// These stay on the integer pipe: as multiplications, rotations and 64-bit additions are slower.
struct Ops64 : PlainOps<uint64_t> {
  template <uint8_t Table>
  static HG_INLINE Word logic64(Word a, Word b, Word c) {
    const Halves x = split(a), y = split(b), z = split(c);
    return join(logic<Table>(x.low, y.low, z.low), logic<Table>(x.high, y.high, z.high));
  }
  static HG_INLINE Word xor3(Word a, Word b, Word c) { return logic64<kXor3>(a, b, c); }
  static HG_INLINE Word choose(Word a, Word b, Word c) { return logic64<kChoose>(a, b, c); }
  static HG_INLINE Word majority(Word a, Word b, Word c) { return logic64<kMajority>(a, b, c); }
  static HG_INLINE Word chi(Word a, Word b, Word c) { return logic64<kChi>(a, b, c); }

  template <int Count>
  static HG_INLINE Word rotate_right(Word x) {
    if constexpr (Count % 64 == 0) return x;
    const Halves h = split(x);
    const uint32_t low = Count < 32 ? h.low : h.high;
    const uint32_t high = Count < 32 ? h.high : h.low;
    return join(__funnelshift_r(low, high, Count % 32), __funnelshift_r(high, low, Count % 32));
  }
};

struct RoundConstants {
  uint64_t sha512[80];
  uint32_t sha256[64];
};
constexpr RoundConstants round_constants() {
  RoundConstants table{};
  for (int i = 0; i < 80; ++i) table.sha512[i] = kSha512Rounds[i];
  for (int i = 0; i < 64; ++i) table.sha256[i] = static_cast<uint32_t>(kSha512Rounds[i] >> 32);
  return table;
}
__constant__ RoundConstants sha2_rounds = round_constants();

// For code that runs beside another hash function's. Unrolled, the two overflow the instruction
// cache.
template <class Ops, uint32_t>
struct LoopedSha2 {
  static HG_INLINE void compress(uint64_t (&state)[8], uint64_t (&block)[16]) {
    Sha2<Ops>::compress_looped(state, block, sha2_rounds.sha512);
  }
  static HG_INLINE void compress(uint32_t (&state)[8], uint32_t (&block)[16]) {
    Sha2<Ops>::compress_looped(state, block, sha2_rounds.sha256);
  }
};

}  // namespace
}  // namespace hashgrove::gpu
