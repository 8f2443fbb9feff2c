// A target for processors with SHA-256 instructions. Those take four words of one hash, so four
// lanes are transposed on the way in and out. Constant words save such instructions nothing.
#pragma once

#include "cpu/lanes/sha256_streams.h"
#include "cpu/tall/lanes/lane_chains.h"

namespace hashgrove::tall {
namespace {

// `Streams` is as many hashes as the registers hold.
template <class Unit, int Streams>
struct StreamTarget : RoundsOf<cpu::LaneOps<uint32_t, 4>, cpu::LaneOps<uint64_t, 2>> {
  using Quad = cpu::Quad;
  static constexpr int kCoresInLoop = 0;

  static HG_NOINLINE void sha256(Quad (&state)[8], const Quad (&block)[16]) {
    Quad halves[2][4];
    Quad quarters[4][4];
    HG_UNROLL
    for (int i = 0; i < 2; ++i) transpose(state + 4 * i, halves[i]);
    HG_UNROLL
    for (int i = 0; i < 4; ++i) transpose(block + 4 * i, quarters[i]);
    HG_UNROLL
    for (int first = 0; first < 4; first += Streams) {
      typename Unit::State states[Streams];
      Quad blocks[Streams][4];
      HG_UNROLL
      for (int s = 0; s < Streams; ++s) {
        states[s] = Unit::pack(halves[0][first + s], halves[1][first + s]);
        HG_UNROLL
        for (int i = 0; i < 4; ++i) blocks[s][i] = quarters[i][first + s];
      }
      cpu::run_streams<Unit, Streams, 0>(states, blocks);
      HG_UNROLL
      for (int s = 0; s < Streams; ++s) {
        Quad result[2];
        Unit::unpack(states[s], result);
        halves[0][first + s] += result[0];
        halves[1][first + s] += result[1];
      }
    }
    HG_UNROLL
    for (int i = 0; i < 2; ++i) transpose(halves[i], state + 4 * i);
  }

 private:
  static HG_INLINE void transpose(const Quad* in, Quad* out) {
    const Quad low[2] = {__builtin_shufflevector(in[0], in[1], 0, 4, 1, 5),
                         __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5)};
    const Quad high[2] = {__builtin_shufflevector(in[0], in[1], 2, 6, 3, 7),
                          __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7)};
    out[0] = __builtin_shufflevector(low[0], low[1], 0, 1, 4, 5);
    out[1] = __builtin_shufflevector(low[0], low[1], 2, 3, 6, 7);
    out[2] = __builtin_shufflevector(high[0], high[1], 0, 1, 4, 5);
    out[3] = __builtin_shufflevector(high[0], high[1], 2, 3, 6, 7);
  }
};

}  // namespace
}  // namespace hashgrove::tall
