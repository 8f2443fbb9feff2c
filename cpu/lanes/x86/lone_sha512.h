// T with SHA-512 for a single hash. Its blocks must be compressed in turn, but their message
// schedules are independent, so lanes make those and leave the scalar units only the rounds.
#pragma once

#include "cpu/lanes/lane_kernels.h"

namespace hashgrove::cpu {
namespace {

template <class Ops>
void hash_lone_sha512(const KeyState& key, const Address& address, const uint32_t* words,
                      uint32_t count, uint32_t* out) {
  using Word = typename Ops::Word;
  constexpr size_t kWidth = Ops::kWidth;
  constexpr size_t kMaxBlocks = (kSha2AddressBytes + kMaxChains * kMaxN + 16) / 128 + 1;
  const size_t bytes = kSha2AddressBytes + size_t{4} * count;
  const size_t blocks = (bytes + 16) / 128 + 1;

  alignas(Word) uint64_t message[(kMaxBlocks + kWidth - 1) / kWidth][16][kWidth] = {};
  const auto place = [&](size_t index) -> uint64_t& {
    return message[index / 16 / kWidth][index % 16][index / 16 % kWidth];
  };
  const auto edge = [&](size_t half) -> uint64_t {
    return sha2_message_word(
        address, [&](int i) { return words[i]; }, static_cast<int>(count), static_cast<int>(half));
  };
  const size_t last = count / 2 + 2;
  for (const size_t i : {size_t{0}, size_t{1}, size_t{2}, last}) {
    place(i) = edge(2 * i) << 32 | edge(2 * i + 1);
  }
  for (size_t i = 3; i < last; ++i) {
    const uint32_t* three = words + 2 * i - 6;
    place(i) = uint64_t{three[0]} << 48 | uint64_t{three[1]} << 16 | three[2] >> 16;
  }
  place(16 * blocks - 1) = 8 * (128 + bytes);

  uint64_t state[8];
  for (size_t i = 0; i < 8; ++i) {
    state[i] = uint64_t{key.wide_seed[2 * i]} << 32 | key.wide_seed[2 * i + 1];
  }
  for (size_t first = 0; first < blocks; first += kWidth) {
    Word block[16];
    Word inputs[Sha2<Ops>::kRounds];
    __builtin_memcpy(block, message[first / kWidth], sizeof block);
    Sha2<Ops>::schedule(block, inputs);
    for (size_t lane = 0; lane < kWidth && first + lane < blocks; ++lane) {
      Sha2<PlainOps<uint64_t>>::compress_scheduled(state,
                                                   [&](int round) { return inputs[round][lane]; });
    }
  }
  for (size_t i = 0; i < kMaxWords; ++i) {
    out[i] = static_cast<uint32_t>(i % 2 == 0 ? state[i / 2] >> 32 : state[i / 2]);
  }
}

template <class Ops32, class Ops64>
constexpr HashUnits vector_units(Instructions instructions) {
  HashUnits units = hash_units<Ops32, Ops64>(instructions);
  units.sha512.lone = hash_lone_sha512<Ops64>;
  return units;
}

}  // namespace
}  // namespace hashgrove::cpu
