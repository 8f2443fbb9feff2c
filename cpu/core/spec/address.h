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

// Algorithm 19, lines 7 to 10.
HG_SHARED constexpr Position bottom_position(const Params& params, const uint8_t* digest) {
  const uint8_t* next = digest + params.fors_digest_bytes();
  const auto take = [&next](uint32_t bits) {
    uint64_t value = 0;
    for (uint32_t taken = 0; taken < bits; taken += 8) value = value << 8 | *next++;
    return value & (~uint64_t{0} >> (64 - bits));
  };
  const uint64_t tree = take(params.tree_index_bits());
  return {tree, 0, static_cast<uint32_t>(take(params.tree_height))};
}

// The leaf that a digest opens in one FORS tree, counted over all trees (algorithms 4 and 16).
HG_SHARED constexpr uint32_t fors_leaf(const Params& params, const uint8_t* digest, uint32_t tree) {
  const uint32_t first_bit = tree * params.fors_height;
  const uint8_t* bytes = digest + first_bit / 8;
  const uint32_t window = uint32_t{bytes[0]} << 16 | uint32_t{bytes[1]} << 8 | bytes[2];
  const uint32_t mask = (1U << params.fors_height) - 1;
  return tree << params.fors_height | (window >> (24 - first_bit % 8 - params.fors_height) & mask);
}

// Nodes are held as words in their hash's byte order. This converts to and from memory order.
HG_SHARED constexpr uint32_t wire_word(Family family, uint32_t word) {
  if (family == Family::shake) return word;
  return word << 24 | (word & 0xff00) << 8 | (word >> 8 & 0xff00) | word >> 24;
}

// How far along one chain the WOTS+ signature of `message` lies (algorithm 7, lines 1 to 7).
HG_SHARED constexpr uint32_t wots_digit(const Params& params, const uint32_t* message,
                                        uint32_t chain) {
  if (chain < 2 * params.n) {
    const uint32_t nibble = chain % 8;
    const uint32_t shift = params.family == Family::sha2 ? 7 - nibble : nibble ^ 1;
    return message[chain / 8] >> (4 * shift) & 15;
  }
  uint32_t checksum = 2 * params.n * kChainSteps;
  for (uint32_t i = 0; i < params.words(); ++i) {
    const uint32_t pairs = (message[i] & 0x0f0f0f0f) + (message[i] >> 4 & 0x0f0f0f0f);
    checksum -= pairs * 0x01010101 >> 24;
  }
  return checksum >> (4 * (params.chains() - 1 - chain)) & 15;
}

}  // namespace hashgrove
