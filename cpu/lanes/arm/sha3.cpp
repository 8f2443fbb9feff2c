// Keccak and SHA-512 with the Armv8.2 SHA3 and SHA512 instructions, two hashes at a time.

#include "cpu/lanes/arm/sha3_ops.h"
#include "cpu/lanes/lane_kernels.h"

namespace hashgrove::cpu {
namespace {

using Pair = Vector<uint64_t, 2>;

// The instructions take two neighbouring words of one hash, so the two lanes are transposed.
template <class, uint32_t>
struct Sha512Streams {
  static HG_INLINE void compress(Pair (&state)[8], Pair (&block)[16]) {
    Pair work[2][4];
    Pair schedule[2][8];
    HG_UNROLL
    for (size_t i = 0; i < 4; ++i)
      transpose(state[2 * i], state[2 * i + 1], work[0][i], work[1][i]);
    HG_UNROLL
    for (size_t i = 0; i < 8; ++i) {
      transpose(block[2 * i], block[2 * i + 1], schedule[0][i], schedule[1][i]);
    }
    HG_NO_UNROLL
    for (size_t first = 0; first < 80; first += 16) {
      HG_UNROLL
      for (size_t i = 0; i < 8; ++i) {
        const Pair constants = vld1q_u64(kSha512Rounds + first + 2 * i);
        HG_UNROLL
        for (int s = 0; s < 2; ++s) {
          Pair(&m)[8] = schedule[s];
          two_rounds(work[s], m[i] + constants);
          if (first == 64) continue;
          m[i] = vsha512su1q_u64(vsha512su0q_u64(m[i], m[(i + 1) % 8]), m[(i + 7) % 8],
                                 vextq_u64(m[(i + 4) % 8], m[(i + 5) % 8], 1));
        }
      }
    }
    HG_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      state[2 * i] += vzip1q_u64(work[0][i], work[1][i]);
      state[2 * i + 1] += vzip2q_u64(work[0][i], work[1][i]);
    }
  }

 private:
  static HG_INLINE void transpose(Pair x, Pair y, Pair& first, Pair& second) {
    first = vzip1q_u64(x, y);
    second = vzip2q_u64(x, y);
  }

  static HG_INLINE void two_rounds(Pair (&work)[4], Pair input) {
    const Pair ab = work[0];
    const Pair cd = work[1];
    const Pair ef = work[2];
    const Pair gh = work[3];
    const Pair sum =
        vsha512hq_u64(vextq_u64(input, input, 1) + gh, vextq_u64(ef, gh, 1), vextq_u64(cd, ef, 1));
    work[0] = vsha512h2q_u64(sum, cd, ab);
    work[1] = ab;
    work[2] = cd + sum;
    work[3] = ef;
  }
};

}  // namespace

constinit const HashUnit kArmSha512Unit =
    sha512_unit<Sha3Ops, Sha512Streams>(Instructions::arm_sha3);
constinit const HashUnit kArmKeccakUnit = keccak_unit<Sha3Ops>(Instructions::arm_sha3);

}  // namespace hashgrove::cpu
