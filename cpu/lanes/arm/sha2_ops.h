// The Armv8 SHA2 instructions, as sha256_streams.h uses them.
#pragma once

#include <arm_neon.h>

#include "cpu/lanes/sha256_streams.h"

namespace hashgrove::cpu {
namespace {

struct ArmSha2 {
  struct State {
    Quad abcd, efgh;
  };

  static HG_INLINE State pack(Quad abcd, Quad efgh) { return {abcd, efgh}; }

  static HG_INLINE void unpack(const State& state, Quad (&halves)[2]) {
    halves[0] = state.abcd;
    halves[1] = state.efgh;
  }

  static HG_INLINE void rounds(State& state, Quad input) {
    state = {vsha256hq_u32(state.abcd, state.efgh, input),
             vsha256h2q_u32(state.efgh, state.abcd, input)};
  }

  static HG_INLINE Quad extend(Quad m0, Quad m1, Quad m2, Quad m3) {
    return vsha256su1q_u32(vsha256su0q_u32(m0, m1), m2, m3);
  }
};

}  // namespace
}  // namespace hashgrove::cpu
