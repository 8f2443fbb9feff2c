// The kernels of lanes.h for any word type. An instruction set's file instantiates them.
#pragma once

#include "cpu/core/spec/sha2_tweak.h"
#include "cpu/core/spec/shake_tweak.h"
#include "cpu/lanes/masked_keccak.h"

namespace hashgrove::cpu {
namespace {

// The value stays in registers along the chain, and PRF and F share one copy of the rounds.
template <class Ops, int Words, template <class, int> class Chain>
void run_chains(const LaneInput& input, const ChainRun& run, uint32_t lanes) {
  for (uint32_t first = 0; first < lanes; first += Ops::kWidth) {
    ChainValue<Ops, Words> value;
    value.load(run.from_secret ? input.key.secret : run.value, first);
    Row* trace = run.trace;
    HG_NO_UNROLL
    for (int phase = run.from_secret ? 0 : 1; phase < 2; ++phase) {
      auto address = load_address<Ops>(input.address, first);
      if (phase == 0) address.type = Ops::splat(run.prf_type);
      Chain<Ops, Words> chain(row_reader<Ops>(input.key.seed, first), address);
      HG_NO_UNROLL
      for (uint32_t steps = phase == 0 ? 1 : run.steps; steps != 0; --steps) {
        chain.step(value.lanes);
        if (trace != nullptr) {
          value.store(trace, first);
          trace += Words;
        }
      }
    }
    value.store(run.value, first);
  }
}

template <class Ops, int Words, class Tweak, bool WideSeed>
void run_tweak(const LaneInput& input, const Row* in, uint32_t nodes, Row* out, uint32_t lanes) {
  for (uint32_t first = 0; first < lanes; first += Ops::kWidth) {
    typename Ops::Word result[Words];
    Tweak::hash(row_reader<Ops>(WideSeed ? input.key.wide_seed : input.key.seed, first),
                load_address<Ops>(input.address, first), row_reader<Ops>(in, first),
                static_cast<int>(nodes), result);
    HG_UNROLL
    for (int i = 0; i < Words; ++i) Ops::store(out[i], first, result[i]);
  }
}

template <class Ops, int Words, int Nodes, template <class, uint32_t> class Function = Sha2>
constexpr TweakKernel kSha2Tweak =
    run_tweak<Ops, Words, Sha2Tweak<Ops, Words, Nodes, Function>, Ops::kBits == 64>;

template <class Ops, int Words, int Nodes>
constexpr TweakKernel kShakeTweak = run_tweak<Ops, Words, ShakeTweak<Ops, Words, Nodes>, false>;

// SHA-256 serves H and T only at the smallest node size, and SHA-512 only at the others.
template <class Ops>
constexpr HashUnit sha256_unit(Instructions instructions) {
  return {instructions,
          Ops::kWidth,
          {run_chains<Ops, 4, Sha256Chain>, run_chains<Ops, 6, Sha256Chain>,
           run_chains<Ops, 8, Sha256Chain>},
          {},
          {kSha2Tweak<Ops, 4, 2>},
          {kSha2Tweak<Ops, 4, 0>}};
}

template <class Ops, template <class, uint32_t> class Function = Sha2>
constexpr HashUnit sha512_unit(Instructions instructions) {
  return {instructions,
          Ops::kWidth,
          {},
          {},
          {nullptr, kSha2Tweak<Ops, 6, 2, Function>, kSha2Tweak<Ops, 8, 2, Function>},
          {nullptr, kSha2Tweak<Ops, 6, 0, Function>, kSha2Tweak<Ops, 8, 0, Function>}};
}

template <class Ops>
constexpr HashUnit keccak_unit(Instructions instructions) {
  return {instructions,
          Ops::kWidth,
          {run_chains<Ops, 4, ShakeChain>, run_chains<Ops, 6, ShakeChain>,
           run_chains<Ops, 8, ShakeChain>},
          {run_masked_chains<Ops, 4>, run_masked_chains<Ops, 6>, run_masked_chains<Ops, 8>},
          {kShakeTweak<Ops, 4, 2>, kShakeTweak<Ops, 6, 2>, kShakeTweak<Ops, 8, 2>},
          {kShakeTweak<Ops, 4, 0>, kShakeTweak<Ops, 6, 0>, kShakeTweak<Ops, 8, 0>},
          nullptr,
          draw_masks<Ops>};
}

template <class Ops32, class Ops64>
constexpr HashUnits hash_units(Instructions instructions) {
  return {sha256_unit<Ops32>(instructions), sha512_unit<Ops64>(instructions),
          keccak_unit<Ops64>(instructions)};
}

}  // namespace
}  // namespace hashgrove::cpu
