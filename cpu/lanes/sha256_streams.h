// Kernels for processors with SHA-256 instructions. Those work on four words of one hash, so
// several hashes are interleaved to hide their latency.
//
// `Unit` gives State, pack(), unpack(), rounds() for four rounds, and extend() for four words.
#pragma once

#include "cpu/lanes/lane_kernels.h"

namespace hashgrove::cpu {
namespace {

using Quad = Vector<uint32_t, 4>;

HG_INLINE Quad round_constants(size_t quad) {
  const uint64_t* wide = kSha512Rounds + 4 * quad;
  return Quad{static_cast<uint32_t>(wide[0] >> 32), static_cast<uint32_t>(wide[1] >> 32),
              static_cast<uint32_t>(wide[2] >> 32), static_cast<uint32_t>(wide[3] >> 32)};
}

template <class Unit, int Streams, int FirstQuad>
HG_INLINE void run_streams(typename Unit::State (&state)[Streams], Quad (&block)[Streams][4]) {
  HG_UNROLL
  for (int quad = FirstQuad; quad < 16; ++quad) {
    HG_UNROLL
    for (int s = 0; s < Streams; ++s) {
      Quad(&m)[4] = block[s];
      if (quad >= 4) {
        m[quad % 4] =
            Unit::extend(m[quad % 4], m[(quad + 1) % 4], m[(quad + 2) % 4], m[(quad + 3) % 4]);
      }
      Unit::rounds(state[s], m[quad % 4] + round_constants(quad));
    }
  }
}

template <class Word>
HG_INLINE Quad gather(const Word* words, int stream) {
  if constexpr (sizeof(Word) == 4) {
    return Quad{words[0], words[1], words[2], words[3]};
  } else {
    return Quad{words[0][stream], words[1][stream], words[2][stream], words[3][stream]};
  }
}

// Stands in for Sha2<Ops>::compress in H and T.
template <class Unit>
struct StreamCompression {
  template <class Ops, uint32_t>
  struct Function {
    using Word = typename Ops::Word;

    static HG_INLINE void compress(Word (&state)[8], Word (&block)[16]) {
      typename Unit::State streams[Ops::kWidth];
      Quad quads[Ops::kWidth][4];
      HG_UNROLL
      for (int s = 0; s < Ops::kWidth; ++s) {
        streams[s] = Unit::pack(gather(state, s), gather(state + 4, s));
        HG_UNROLL
        for (size_t i = 0; i < 4; ++i) quads[s][i] = gather(block + 4 * i, s);
      }
      run_streams<Unit, Ops::kWidth, 0>(streams, quads);
      Quad halves[Ops::kWidth][2];
      HG_UNROLL
      for (int s = 0; s < Ops::kWidth; ++s) Unit::unpack(streams[s], halves[s]);
      HG_UNROLL
      for (int i = 0; i < 8; ++i)
        state[i] += across(halves, i, std::make_index_sequence<Ops::kWidth>{});
    }

    template <size_t... Stream>
    static HG_INLINE Word across(const Quad (&halves)[Ops::kWidth][2], int index,
                                 std::index_sequence<Stream...>) {
      return Word{halves[Stream][index / 4][index % 4]...};
    }
  };
};

// One chain in the instructions' own layout. The four rounds over the address run once.
template <class Unit, int Words>
class StreamChain {
 public:
  HG_INLINE void load(const Row* rows, uint32_t lane) { load_quads<Words>(value_, rows, lane); }

  HG_INLINE void store(Row* rows, uint32_t lane) const {
    HG_UNROLL
    for (int i = 0; i < Words; ++i) rows[i].lane[lane] = value_[i / 4][i % 4];
  }

  HG_INLINE void start(const LaneInput& input, const Address& address, uint32_t lane) {
    const auto word = [&](int i) {
      return sha2_message_word(
          address, [](int) { return 0U; }, Words, i);
    };
    load_quads<8>(seed_, input.key.seed, lane);
    first_quad_ = Quad{word(0), word(1), word(2), word(3)};
    // These precede the value in the message, which lies half a word further on.
    counters_ = Quad{0, 0, address.chain_or_height, address.step_or_index};
    head_ = Unit::pack(seed_[0], seed_[1]);
    Unit::rounds(head_, first_quad_ + round_constants(0));
  }

  HG_INLINE void begin_step(typename Unit::State& state, Quad (&block)[4]) const {
    constexpr uint32_t kPad = 0x80000000;
    Quad second = Quad{kPad, 0, 0, 0};
    if constexpr (Words == 6) second = __builtin_shufflevector(value_[1], second, 0, 1, 4, 5);
    if constexpr (Words == 8) second = value_[1];
    state = head_;
    block[0] = first_quad_;
    block[1] = straddle(counters_, value_[0]);
    block[2] = straddle(value_[0], second);
    block[3] = Quad{0, 0, 0, 8 * (64 + kSha2AddressBytes + 4 * Words)};
    if constexpr (Words == 8) block[3] |= straddle(second, Quad{kPad, 0, 0, 0});
  }

  HG_INLINE void end_step(const typename Unit::State& state) {
    Unit::unpack(state, value_);
    value_[0] += seed_[0];
    value_[1] += seed_[1];
    counters_ += Quad{0, 0, 0, 1};
  }

 private:
  template <int Count>
  static HG_INLINE void load_quads(Quad (&quads)[2], const Row* rows, uint32_t lane) {
    const auto word = [&](int i) { return i < Count ? rows[i].lane[lane] : 0; };
    quads[0] = Quad{word(0), word(1), word(2), word(3)};
    quads[1] = Quad{word(4), word(5), word(6), word(7)};
  }

  // The four words that start half-way through the third word of `a`.
  static HG_INLINE Quad straddle(Quad a, Quad b) {
    using Halves = Vector<uint16_t, 8>;
    const Halves joined = __builtin_shufflevector(
        __builtin_bit_cast(Halves, a), __builtin_bit_cast(Halves, b), 7, 4, 9, 6, 11, 8, 13, 10);
    return __builtin_bit_cast(Quad, joined);
  }

  Quad value_[2];
  Quad seed_[2];
  Quad first_quad_;
  Quad counters_;
  typename Unit::State head_;
};

template <class Unit, int Streams, int Words>
void run_stream_chains(const LaneInput& input, const ChainRun& run, uint32_t lanes) {
  for (uint32_t first = 0; first < lanes; first += Streams) {
    StreamChain<Unit, Words> chains[Streams];
    HG_UNROLL
    for (int s = 0; s < Streams; ++s) {
      chains[s].load(run.from_secret ? input.key.secret : run.value, first + s);
    }
    Row* trace = run.trace;
    HG_NO_UNROLL
    for (int phase = run.from_secret ? 0 : 1; phase < 2; ++phase) {
      HG_UNROLL
      for (int s = 0; s < Streams; ++s) {
        Address address = load_address<LaneOps<uint32_t, 1>>(input.address, first + s);
        if (phase == 0) address.type = run.prf_type;
        chains[s].start(input, address, first + s);
      }
      HG_NO_UNROLL
      for (uint32_t steps = phase == 0 ? 1 : run.steps; steps != 0; --steps) {
        typename Unit::State state[Streams];
        Quad block[Streams][4];
        HG_UNROLL
        for (int s = 0; s < Streams; ++s) chains[s].begin_step(state[s], block[s]);
        run_streams<Unit, Streams, 1>(state, block);
        HG_UNROLL
        for (int s = 0; s < Streams; ++s) chains[s].end_step(state[s]);
        if (trace == nullptr) continue;
        HG_UNROLL
        for (int s = 0; s < Streams; ++s) chains[s].store(trace, first + s);
        trace += Words;
      }
    }
    HG_UNROLL
    for (int s = 0; s < Streams; ++s) chains[s].store(run.value, first + s);
  }
}

template <class Unit, int Streams>
constexpr HashUnit stream_unit(Instructions instructions) {
  using Ops = LaneOps<uint32_t, Streams>;
  return {instructions,
          Streams,
          {run_stream_chains<Unit, Streams, 4>, run_stream_chains<Unit, Streams, 6>,
           run_stream_chains<Unit, Streams, 8>},
          {},
          {kSha2Tweak<Ops, 4, 2, StreamCompression<Unit>::template Function>},
          {kSha2Tweak<Ops, 4, 0, StreamCompression<Unit>::template Function>}};
}

}  // namespace
}  // namespace hashgrove::cpu
