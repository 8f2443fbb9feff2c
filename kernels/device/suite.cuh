// One suite's hash functions, for one thread.
#pragma once

#include "cpu/core/spec/sha2_tweak.h"
#include "cpu/core/spec/shake_tweak.h"
#include "kernels/device/batch.h"
#include "kernels/device/device_ops.cuh"

namespace hashgrove::gpu {
namespace {

template <uint32_t Index>
struct Suite {
  static constexpr Family kFamily = Index < 3 ? Family::sha2 : Family::shake;
  static constexpr int kWords = 4 + 2 * (Index % 3);
  static constexpr uint32_t kChains = 8 * kWords + 3;
  static constexpr bool kShake = kFamily == Family::shake;
  static constexpr bool kSha512 = !kShake && kWords > 4;

  struct alignas(kWords % 4 == 0 ? 16 : 8) Node {
    uint32_t word[kWords];
  };

  static HG_INLINE Node* nodes(uint32_t* words) { return reinterpret_cast<Node*>(words); }

  static HG_INLINE Node wire(Node node) {
    if constexpr (!kShake) {
      HG_UNROLL
      for (uint32_t& word : node.word) word = __byte_perm(word, 0, 0x0123);
    }
    return node;
  }

  // Applies F, or PRF, `steps` times from `address` on, and shows each result to `visit`.
  template <class Visit>
  static HG_INLINE void chain(const KeyState& key, const Address& address, uint32_t steps,
                              Node& node, Visit visit) {
    assume_short_fields(address);
    if constexpr (kShake) {
      ShakeChain<Ops64, kWords> hasher([&](int i) -> uint64_t { return key.seed[i]; },
                                       widen<uint64_t>(address));
      HG_NO_UNROLL
      for (uint32_t step = 0; step < steps; ++step) {
        uint64_t lanes[kWords / 2];
        HG_UNROLL
        for (int i = 0; i < kWords / 2; ++i)
          lanes[i] = join(node.word[2 * i], node.word[2 * i + 1]);
        hasher.step(lanes);
        HG_UNROLL
        for (int i = 0; i < kWords / 2; ++i) {
          const Halves halves = split(lanes[i]);
          node.word[2 * i] = halves.low;
          node.word[2 * i + 1] = halves.high;
        }
        visit(node);
      }
    } else {
      Sha256Chain<Ops32, kWords> hasher([&](int i) { return key.seed[i]; }, address);
      HG_NO_UNROLL
      for (uint32_t step = 0; step < steps; ++step) {
        hasher.step(node.word);
        visit(node);
      }
    }
  }

  // PRF and then `steps` times F, through one copy of the hash's code. The compact form takes one
  // step.
  template <bool Compact = false, class Visit>
  static HG_INLINE Node secret_chain(const KeyState& key, Address address, AddressType prf_type,
                                     uint32_t steps, Visit visit) {
    Node node;
    HG_UNROLL
    for (int i = 0; i < kWords; ++i) node.word[i] = key.secret[i];
    const uint32_t chain_type = address.type;
    HG_NO_UNROLL
    for (int phase = 0; phase < 2; ++phase) {
      address.type = phase == 0 ? prf_type : chain_type;
      if constexpr (Compact) {
        const Node input = node;
        Sha2Tweak<Ops32, kWords, 1, LoopedSha2>::hash([&](int i) { return key.seed[i]; }, address,
                                                      [&](int i) { return input.word[i]; }, 1,
                                                      node.word);
        visit(node);
      } else {
        chain(key, address, phase == 0 ? 1 : steps, node, visit);
      }
    }
    return node;
  }

  // H. The compact forms of H and T run SHA-2 as a loop.
  template <bool Compact = kSha512>
  static __device__ __noinline__ Node hash_pair(const KeyState& key, Address address, Node left,
                                                Node right) {
    return tweak<2, Compact>(
        key, address, 2, [&](int i) { return i < kWords ? left.word[i] : right.word[i - kWords]; });
  }

  // T, over words that lie `stride` apart.
  template <bool Compact = kSha512>
  static __device__ __noinline__ Node hash_many(const KeyState& key, Address address,
                                                const uint32_t* words, uint32_t stride,
                                                uint32_t count) {
    return tweak<0, Compact>(key, address, count, [&](int i) { return words[i * stride]; });
  }

 private:
  // It keeps their upper halves out of SHA-2's message words.
  static HG_INLINE void assume_short_fields(const Address& address) {
    static_assert(kMaxTreeHeight <= 16 && kMaxChains < 1 << 16);
    __builtin_assume(address.keypair < 1 << 16);
    __builtin_assume(address.chain_or_height < 1 << 16);
  }

  template <class Word>
  static HG_INLINE AddressOf<Word> widen(const Address& a) {
    return {a.layer,   a.tree_high,       a.tree_low,     a.type,
            a.keypair, a.chain_or_height, a.step_or_index};
  }

  template <int Nodes, bool Compact, class Input>
  static HG_INLINE Node tweak(const KeyState& key, const Address& address, uint32_t count,
                              Input input) {
    assume_short_fields(address);
    using Ops = std::conditional_t<kShake || kSha512, Ops64, Ops32>;
    using Word = typename Ops::Word;
    using Tweak =
        std::conditional_t<kShake, ShakeTweak<Ops, kWords, Nodes>,
                           std::conditional_t<Compact, Sha2Tweak<Ops, kWords, Nodes, LoopedSha2>,
                                              Sha2Tweak<Ops, kWords, Nodes>>>;
    const uint32_t* seed = kSha512 ? key.wide_seed : key.seed;
    Word out[kWords];
    Tweak::hash([&](int i) -> Word { return seed[i]; }, widen<Word>(address),
                [&](int i) -> Word { return input(i); }, static_cast<int>(count), out);
    Node node;
    HG_UNROLL
    for (int i = 0; i < kWords; ++i) node.word[i] = static_cast<uint32_t>(out[i]);
    return node;
  }
};

// Which copy of a job this thread works on. A launch has a second row of blocks, or of a block's
// threads, for the second copies.
HG_INLINE uint32_t own_copy() { return blockIdx.y + threadIdx.y; }

// The thread's index. In a second copy each warp runs backwards, so that no lane computes a value
// twice, and a broken one cannot give the same wrong value twice.
HG_INLINE uint32_t own_thread() { return threadIdx.x ^ 31 * own_copy(); }

// Where the thread's copy of a job lies.
HG_INLINE uint32_t own_job(const Batch& batch, uint32_t job) {
  return own_copy() * batch.count + job;
}

// The thread's index, with the warps turned by a different amount in each block. Where only a
// block's first warps have work, this spreads it over all of a multiprocessor's schedulers.
HG_INLINE uint32_t turned_thread(uint32_t block_threads, uint32_t turn = 0) {
  return (own_thread() + 32 * ((blockIdx.x * 0x9e3779b9 >> 24) + turn)) % block_threads;
}

HG_SHARED constexpr uint32_t divide_up(uint32_t value, uint32_t by) {
  return (value + by - 1) / by;
}

}  // namespace
}  // namespace hashgrove::gpu
