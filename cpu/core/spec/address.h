// Hash addresses (FIPS 205, section 4.2) and the indices that a message digest selects.
#pragma once

#include "cpu/core/spec/params.h"

namespace hashgrove {

enum AddressType : uint8_t {
  kWotsHash = 0,
  kWotsPublicKey = 1,
  kXmssTree = 2,
  kForsTree = 3,
  kForsRoots = 4,
  kWotsPrf = 5,
  kForsPrf = 6,
};

// Each field is a 32-bit value in every lane of Word.
template <class Word>
struct AddressOf {
  Word layer, tree_high, tree_low, type, keypair;
  Word chain_or_height;
  Word step_or_index;
};
using Address = AddressOf<uint32_t>;

// One leaf of the hypertree.
struct Position {
  uint64_t tree;
  uint32_t layer;
  uint32_t leaf;

  // The leaf `count` layers up that certifies this one.
  HG_SHARED constexpr Position above(const Params& params, uint32_t count = 1) const {
    if (count == 0) return *this;
    const uint64_t child = tree >> ((count - 1) * params.tree_height);
    return {child >> params.tree_height, layer + count,
            static_cast<uint32_t>(child) & (params.leaves() - 1)};
  }

  HG_SHARED constexpr Address address(AddressType type, uint32_t chain_or_height = 0,
                                      uint32_t step_or_index = 0) const {
    return {layer,        static_cast<uint32_t>(tree >> 32), static_cast<uint32_t>(tree),
            type,         type == kXmssTree ? 0 : leaf,      chain_or_height,
            step_or_index};
  }
};

HG_SHARED constexpr Position top_tree(const Params& params) { return {0, params.layers - 1, 0}; }

// toInt (algorithm 2) of the bytes that hold `bits` bits, modulo 2^bits.
HG_SHARED constexpr uint64_t to_int(const uint8_t* bytes, uint32_t bits) {
  uint64_t total = 0;
  for (uint32_t taken = 0; taken < bits; taken += 8) total = total << 8 | *bytes++;
  return bits == 64 ? total : total & ((uint64_t{1} << bits) - 1);
}

// Digit `index` of base_2b (algorithm 4). It reads three bytes, whatever `b` is.
HG_SHARED constexpr uint32_t base_2b(const uint8_t* x, uint32_t b, uint32_t index) {
  constexpr uint32_t kWindowBits = 24;
  static_assert(7 + kMaxForsHeight <= kWindowBits);
  const uint32_t first_bit = index * b;
  const uint8_t* bytes = x + first_bit / 8;
  const uint32_t window = uint32_t{bytes[0]} << 16 | uint32_t{bytes[1]} << 8 | bytes[2];
  const uint32_t bits_after = kWindowBits - first_bit % 8 - b;
  return window >> bits_after & ((1U << b) - 1);
}

// idx_tree and idx_leaf (algorithm 19, lines 7 to 10).
HG_SHARED constexpr Position bottom_position(const Params& params, const uint8_t* digest) {
  const uint8_t* tree_bytes = digest + params.fors_digest_bytes();
  const uint8_t* leaf_bytes = tree_bytes + (params.tree_index_bits() + 7) / 8;
  return {to_int(tree_bytes, params.tree_index_bits()), 0,
          static_cast<uint32_t>(to_int(leaf_bytes, params.tree_height))};
}

// The leaf that a digest opens in one FORS tree, counted over all trees (algorithm 16).
HG_SHARED constexpr uint32_t fors_leaf(const Params& params, const uint8_t* digest, uint32_t tree) {
  return tree << params.fors_height | base_2b(digest, params.fors_height, tree);
}

// Nodes are held as words in their hash's byte order. This converts to and from memory order.
HG_SHARED constexpr uint32_t wire_word(Family family, uint32_t word) {
  if (family == Family::shake) return word;
  return word << 24 | (word & 0xff00) << 8 | (word >> 8 & 0xff00) | word >> 24;
}

// csum of algorithm 7: how far the message's digits lie from their chains' ends, in all.
HG_SHARED constexpr uint32_t wots_checksum(const Params& params, const uint32_t* message) {
  uint32_t checksum = 2 * params.n * kChainSteps;
  for (uint32_t i = 0; i < params.words(); ++i) {
    const uint32_t byte_sums = (message[i] & 0x0f0f0f0f) + (message[i] >> 4 & 0x0f0f0f0f);
    checksum -= byte_sums * 0x01010101 >> 24;  // the product's top byte adds all four
  }
  return checksum;
}

// How far along one chain the WOTS+ signature of `message` lies (algorithm 7, lines 1 to 7). The
// digits are the message's nibbles, each byte's upper one first, and then the checksum's three.
HG_SHARED constexpr uint32_t wots_digit(const Params& params, const uint32_t* message,
                                        uint32_t chain) {
  static_assert(kChainValues == 16 && 2 * kMaxN * kChainSteps < 16 * 16 * 16);
  if (chain < 2 * params.n) {
    // SHA-2's words are big-endian, and Keccak's little-endian.
    const uint32_t nibble = params.family == Family::sha2 ? 7 - chain % 8 : chain % 8 ^ 1;
    return message[chain / 8] >> (4 * nibble) & 15;
  }
  return wots_checksum(params, message) >> (4 * (params.chains() - 1 - chain)) & 15;
}

}  // namespace hashgrove
