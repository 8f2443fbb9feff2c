// SHA-2 and SHAKE256 over many lanes, for inputs that are written field by field.
//
// An input goes to one of two sinks. A `Core` is a copy of the rounds, inlined where it is used:
// constant words fold into it, and what is fixed along a chain moves out of the loop. A `Stream`
// takes any length, and calls the one copy of the rounds that the whole target shares.
//
// A target gives Ops32, Ops64, that shared sha256(), sha512() and keccak(), and kCoresInLoop: how
// many copies of SHA-256 its instruction cache holds, or 0 if cores gain it nothing.
#pragma once

#include <type_traits>

#include "cpu/core/hash/keccak.h"
#include "cpu/core/hash/sha2.h"

#ifdef __CUDACC__
#define HG_NOINLINE __device__ __noinline__
#else
#define HG_NOINLINE __attribute__((noinline))
#endif

namespace hashgrove::tall {
namespace {

template <class Word, int Words>
struct NodeOf {
  Word word[Words];
};

// The bits of message words [first, last], for a core's `Varying`.
HG_SHARED constexpr uint32_t word_range(int first, int last) {
  return (2U << last) - (1U << first);
}

template <class Value>
HG_INLINE Value swap_bytes(Value x) {
  return (x & 0xff) << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | (x >> 24 & 0xff);
}

// Packs fields into a sink's 32-bit words. The positions are known to the compiler.
template <class Hash, class Sink>
class Input {
 public:
  using Word = typename Hash::Word;

  HG_INLINE explicit Input(const Sink& sink) : sink_(sink) {}

  // Big-endian. The value is a Word, or one number for all lanes.
  template <class Value>
  HG_INLINE void number(Value value, int bytes = 4) {
    append(Word{} + Hash::from_big_endian(value << (32 - 8 * bytes)), bytes);
  }

  template <int Count, class Value>
  HG_INLINE void words(const Value* values) {
    HG_UNROLL
    for (int i = 0; i < Count; ++i) append(Word{} + values[i], 4);
  }

  template <int Count>
  HG_INLINE void zero_words() {
    HG_UNROLL
    for (int i = 0; i < Count; ++i) append(Word{}, 4);
  }

  template <int Words>
  HG_INLINE void node(const NodeOf<Word, Words>& value) {
    words<Words>(value.word);
  }

  template <int Words>
  HG_INLINE void finish(NodeOf<Word, Words>& out) {
    sink_.finish(spare_ == 0 ? Word{} : carry_, spare_, out.word);
  }

 private:
  HG_INLINE void append(Word word, int bytes) {
    carry_ = spare_ == 0 ? word : carry_ | Hash::later(word, spare_);
    if (spare_ + bytes >= 4) {
      sink_.put(carry_);
      if (spare_ != 0) carry_ = Hash::earlier(word, 4 - spare_);
    }
    spare_ = (spare_ + bytes) % 4;
  }

  Sink sink_;
  Word carry_{};
  int spare_ = 0;  // bytes in carry_
};

// SHA-256, or with two parts to a word SHA-512. A `state` is that after one block, or null.
template <class Target, int Parts = 1>
struct Sha2Hash {
  using Word = typename Target::Ops32::Word;
  using Wide = Sha2Hash<Target, 2>;
  static constexpr int kWidth = Target::Ops32::kWidth;
  static constexpr bool kSha2 = true;
  static constexpr int kBlockWords = 16 * Parts;

  template <class Value>
  static HG_INLINE Value from_big_endian(Value value) {
    return value;
  }
  static HG_INLINE Word later(Word word, int bytes) { return word >> 8 * bytes; }
  static HG_INLINE Word earlier(Word word, int bytes) { return word << 8 * bytes; }

  // Apart from the sink, whose counters the compiler can then keep in registers, or fold.
  struct alignas(16) alignas(Word) Memory {
    Word state[8 * Parts];
    Word block[kBlockWords];
    Word second_block[16];  // a core's
  };

  class Stream {
   public:
    HG_INLINE Stream(Memory& memory, const uint32_t* state, bool resumed)
        : memory_(memory), blocks_(resumed ? 1 : 0) {
      start(memory.state, state, resumed);
    }

    HG_INLINE void put(Word word) {
      memory_.block[used_++] = word;
      if (used_ == kBlockWords) compress();
    }

    template <int Words>
    HG_INLINE void finish(Word tail, int bytes, Word (&out)[Words]) {
      const uint32_t bits = 8 * (4 * (blocks_ * kBlockWords + used_) + bytes);
      memory_.block[used_++] = tail | 0x80000000U >> 8 * bytes;
      if (used_ > kBlockWords - 2 * Parts) {
        fill();
        compress();
      }
      fill();
      memory_.block[kBlockWords - 1] = Word{} + bits;
      compress();
      HG_UNROLL
      for (int i = 0; i < Words; ++i) out[i] = memory_.state[i];
    }

   private:
    HG_INLINE void fill() {
      HG_UNROLL
      for (int i = 0; i < kBlockWords; ++i) {
        if (i >= used_) memory_.block[i] = Word{};
      }
    }

    HG_INLINE void compress() {
      if constexpr (Parts == 1) {
        Target::sha256(memory_.state, memory_.block);
      } else {
        Target::sha512(memory_.state, memory_.block);
      }
      used_ = 0;
      ++blocks_;
    }

    Memory& memory_;
    int blocks_;
    int used_ = 0;
  };

  // For an input of `Bytes`, in one or two blocks.
  template <int Bytes, uint32_t Varying>
  class Core {
   public:
    HG_INLINE Core(Memory& memory, const uint32_t* state, bool resumed)
        : memory_(memory), bits_(8 * (Bytes + (resumed ? 64 : 0))) {
      start(memory.state, state, resumed);
      HG_UNROLL
      for (int i = 0; i < 16; ++i) memory.block[i] = memory.second_block[i] = Word{};
    }

    HG_INLINE void put(Word word) {
      if (kBlocks == 1 || used_ < 16) {
        memory_.block[used_++] = word;
      } else {
        memory_.second_block[used_++ - 16] = word;
      }
    }

    template <int Words>
    HG_INLINE void finish(Word tail, int bytes, Word (&out)[Words]) {
      put(tail | 0x80000000U >> 8 * bytes);
      (kBlocks == 1 ? memory_.block : memory_.second_block)[15] = Word{} + bits_;
      // Up to four rounds past the first word that varies, some of the state is still constant.
      compress<(Varying & 0xffff), first_varying() + 4>(memory_.block);
      if constexpr (kBlocks == 2) compress<(Varying >> 16), 0>(memory_.second_block);
      HG_UNROLL
      for (int i = 0; i < Words; ++i) out[i] = memory_.state[i];
    }

   private:
    static constexpr int kBlocks = (Bytes + 8) / 64 + 1;

    HG_SHARED static constexpr int first_varying() {
      int word = 0;
      while ((Varying >> word & 1) == 0) ++word;
      return word;
    }

    // The first rounds are in plain operations, which the compiler can fold.
    template <uint32_t Words, int PlainRounds>
    HG_INLINE void compress(Word (&block)[16]) {
      Word work[8];
      HG_UNROLL
      for (int i = 0; i < 8; ++i) work[i] = memory_.state[i];
      Sha2<PlainOps<Word, uint32_t>, Words>::template run<0, PlainRounds>(work, block);
      Sha2<typename Target::Ops32, Words>::template run<PlainRounds, 64>(work, block);
      HG_UNROLL
      for (int i = 0; i < 8; ++i) memory_.state[i] += work[i];
    }

    Memory& memory_;
    uint32_t bits_;
    int used_ = 0;
  };

  // For a loop that has `Cores` such inputs.
  template <int Bytes, uint32_t Varying, int Cores = 1>
  using Fast = std::conditional_t<Cores <= Target::kCoresInLoop, Core<Bytes, Varying>, Stream>;

 private:
  // SHA-512 always resumes.
  static HG_INLINE void start(Word (&words)[8 * Parts], const uint32_t* state, bool resumed) {
    if constexpr (Parts == 1) {
      if (!resumed) return Sha2<PlainOps<Word, uint32_t>>::initialize(words);
    }
    HG_UNROLL
    for (int i = 0; i < 8 * Parts; ++i) words[i] = Word{} + state[i];
  }
};

// In a vector, each 32-bit word has a 64-bit lane to itself.
template <class Target>
struct ShakeHash {
  using Ops = typename Target::Ops64;
  using Lane = typename Ops::Word;
  using Word = std::conditional_t<Ops::kWidth == 1, uint32_t, Lane>;
  using Wide = ShakeHash;
  static constexpr int kWidth = Ops::kWidth;
  static constexpr bool kSha2 = false;

  template <class Value>
  static HG_INLINE Value from_big_endian(Value value) {
    return swap_bytes(value);
  }
  static HG_INLINE Word later(Word word, int bytes) { return word << 8 * bytes; }
  static HG_INLINE Word earlier(Word word, int bytes) { return word >> 8 * bytes; }

  struct alignas(16) alignas(Lane) Memory {
    Lane state[25];
  };

  template <bool Inline>
  class Sponge {
   public:
    HG_INLINE Sponge(Memory& memory, const uint32_t* /*state*/, bool /*resumed*/)
        : state_(memory.state) {
      HG_UNROLL
      for (Lane& lane : state_) lane = Lane{};
    }

    HG_INLINE void put(Word word) {
      absorb(word);
      if (!Inline && used_ == 2 * kShake256RateLanes) permute();
    }

    template <int Words>
    HG_INLINE void finish(Word tail, int bytes, Word (&out)[Words]) {
      absorb(tail | static_cast<uint32_t>(kShakeFirstPad) << 8 * bytes);
      if (used_ % 2 != 0) absorb(Word{});
      state_[kShake256RateLanes - 1] ^= kShakeLastPad;
      permute();
      HG_UNROLL
      for (int i = 0; i < Words; ++i) {
        out[i] = static_cast<Word>(i % 2 == 0 ? state_[i / 2] & 0xffffffff : state_[i / 2] >> 32);
      }
    }

   private:
    HG_INLINE void absorb(Word word) {
      if (used_ % 2 != 0) state_[used_ / 2] ^= (Lane(low_) & 0xffffffff) | Lane(word) << 32;
      low_ = word;
      ++used_;
    }

    HG_INLINE void permute() {
      if constexpr (Inline) {
        Keccak<Ops>::permute(state_);
      } else {
        Target::keccak(state_);
      }
      used_ = 0;
    }

    Lane (&state_)[25];
    Word low_{};
    uint32_t used_ = 0;
  };

  using Stream = Sponge<false>;
  // For an input of less than one block. Its rounds are a loop, which any cache holds.
  template <int Bytes, uint32_t Varying, int Cores = 1>
  using Fast = Sponge<Target::kCoresInLoop != 0>;
};

// In loops, which compile several times faster than 80 rounds in a row.
template <class Ops>
struct ScheduledSha512 {
  using Lane = typename Ops::Word;

  static HG_INLINE void compress(Lane (&state)[8], Lane (&block)[16]) {
    Lane inputs[Sha2<Ops>::kRounds];
    Sha2<Ops>::schedule(block, inputs);
    Sha2<Ops>::compress_scheduled(state, [&](int round) { return inputs[round]; });
  }
};

// The shared rounds of a target that has no instructions for whole rounds.
template <class Narrow, class Wide, class Sha512 = ScheduledSha512<Wide>>
struct RoundsOf {
  using Ops32 = Narrow;
  using Ops64 = Wide;
  using Word = typename Narrow::Word;
  using Lane = typename Wide::Word;
  static constexpr int kCoresInLoop = 3;

  static HG_NOINLINE void sha256(Word (&state)[8], const Word (&block)[16]) {
    Word words[16];
    HG_UNROLL
    for (int i = 0; i < 16; ++i) words[i] = block[i];
    Sha2<Ops32>::compress(state, words);
  }

  // On pairs of 32-bit words. A vector's even lanes go first, and then its odd ones.
  static HG_NOINLINE void sha512(Word (&state)[16], const Word (&block)[32]) {
    HG_NO_UNROLL
    for (int shift = 0; shift < (Ops32::kWidth == 1 ? 32 : 64); shift += 32) {
      const auto join = [shift](const Word* pair) {
        return Lane(pair[0]) >> shift << 32 | (Lane(pair[1]) >> shift & 0xffffffff);
      };
      const auto insert = [shift](Word& word, Lane half) {
        const uint64_t mask = uint64_t{0xffffffff} << shift;
        word = Word((Lane(word) & ~mask) | (half << shift & mask));
      };
      Lane wide[8];
      Lane words[16];
      HG_UNROLL
      for (int i = 0; i < 8; ++i) wide[i] = join(state + 2 * i);
      HG_UNROLL
      for (int i = 0; i < 16; ++i) words[i] = join(block + 2 * i);
      Sha512::compress(wide, words);
      HG_UNROLL
      for (int i = 0; i < 8; ++i) {
        insert(state[2 * i], wide[i] >> 32);
        insert(state[2 * i + 1], wide[i]);
      }
    }
  }

  static HG_NOINLINE void keccak(Lane (&state)[25]) {
    Lane lanes[25];
    HG_UNROLL
    for (int i = 0; i < 25; ++i) lanes[i] = state[i];
    Keccak<Ops64>::permute(lanes);
    HG_UNROLL
    for (int i = 0; i < 25; ++i) state[i] = lanes[i];
  }
};

}  // namespace
}  // namespace hashgrove::tall
