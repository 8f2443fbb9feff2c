// The hash rounds' operations on the GPU. Logic and shifts fill the integer pipe, so whatever the
// multiply pipe can do goes there.
#pragma once

#include "cpu/core/word_ops.h"

namespace hashgrove::gpu {
namespace {

// The compiler cannot know these values, so it keeps the multiplications by them.
__constant__ uint32_t powers_of_two[32] = {
    1U << 0,  1U << 1,  1U << 2,  1U << 3,  1U << 4,  1U << 5,  1U << 6,  1U << 7,
    1U << 8,  1U << 9,  1U << 10, 1U << 11, 1U << 12, 1U << 13, 1U << 14, 1U << 15,
    1U << 16, 1U << 17, 1U << 18, 1U << 19, 1U << 20, 1U << 21, 1U << 22, 1U << 23,
    1U << 24, 1U << 25, 1U << 26, 1U << 27, 1U << 28, 1U << 29, 1U << 30, 1U << 31};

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
  static HG_INLINE Word add(Word a, Word b) { return multiply_add(a, powers_of_two[0], b); }
  static HG_INLINE Word choose(Word a, Word b, Word c) { return logic<kChoose>(a, b, c); }
  static HG_INLINE Word majority(Word a, Word b, Word c) { return logic<kMajority>(a, b, c); }
};

#ifndef X_ADD
#define X_ADD 0
#endif
#ifndef X_ROT
#define X_ROT 0
#endif
#ifndef X_MASK
#define X_MASK 64
#endif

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

#if X_ADD == 1
  static HG_INLINE Word add(Word a, Word b) {
    const Halves x = split(b);
    uint64_t t;
    asm("mad.wide.u32 %0, %1, %2, %3;" : "=l"(t) : "r"(x.low), "r"(powers_of_two[0]), "l"(a));
    const Halves s = split(t);
    return join(s.low, multiply_add(x.high, powers_of_two[0], s.high));
  }
#elif X_ADD == 2
  static HG_INLINE Word add(Word a, Word b) {
    const Halves x = split(a), y = split(b);
    uint32_t low, high;
    asm("add.cc.u32 %0, %2, %3; madc.lo.u32 %1, %4, %6, %5;"
        : "=&r"(low), "=r"(high)
        : "r"(x.low), "r"(y.low), "r"(x.high), "r"(y.high), "r"(powers_of_two[0]));
    return join(low, high);
  }
#endif

  template <int Count>
  static HG_INLINE Word rotate_right(Word x) {
    if constexpr (Count % 64 == 0) return x;
    const Halves h = split(x);
    const uint32_t low = Count < 32 ? h.low : h.high;
    const uint32_t high = Count < 32 ? h.high : h.low;
    return join(__funnelshift_r(low, high, Count % 32), __funnelshift_r(high, low, Count % 32));
  }

#if X_ROT != 0
  template <class Ops, int Left>
  static HG_INLINE Word theta_rho(Word lane, const ColumnEffect& effect) {
    const Word x = xor3(lane, effect.left, effect.right);
    if constexpr (Left == 0 || Left >= X_MASK) return rotate_right<64 - Left>(x);
    const Halves h = split(x);
    const uint32_t low = Left < 32 ? h.low : h.high;
    const uint32_t high = Left < 32 ? h.high : h.low;
    const uint32_t factor = powers_of_two[Left % 32];
    uint64_t t, u;
    asm("mul.wide.u32 %0, %1, %2;" : "=l"(t) : "r"(low), "r"(factor));
    const Halves p = split(t);
#if X_ROT == 1
    return join(multiply_add(low, factor, __umulhi(high, factor)),
                multiply_add(high, factor, __umulhi(low, factor)));
#elif X_ROT == 2
    return join(multiply_add(__umulhi(high, factor), powers_of_two[0], p.low),
                multiply_add(high, factor, p.high));
#elif X_ROT == 3
    asm("mad.wide.u32 %0, %1, %2, %3;"
        : "=l"(u)
        : "r"(high), "r"(factor), "l"(join(p.high, p.low)));
    const Halves q = split(u);
    return join(q.high, q.low);
#elif X_ROT == 4
    return join(__funnelshift_l(high, low, Left % 32),
                multiply_add(high, factor, __umulhi(low, factor)));
#endif
  }
#endif
};

}  // namespace
}  // namespace hashgrove::gpu
