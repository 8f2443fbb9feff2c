// The parameter sets of FIPS 205, table 2.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "cpu/core/hash/compiler.h"

namespace hashgrove {

inline constexpr uint32_t kMaxN = 32;
inline constexpr uint32_t kMaxWords = kMaxN / 4;
inline constexpr uint32_t kMaxDigestBytes = 49;
inline constexpr uint32_t kMaxLayers = 22;
inline constexpr uint32_t kMaxCachedLayers = 10;
inline constexpr uint32_t kMaxTreeHeight = 9;
inline constexpr uint32_t kMinForsHeight = 4;
inline constexpr uint32_t kMaxForsHeight = 14;
inline constexpr uint32_t kMaxForsTrees = 35;
inline constexpr uint32_t kMaxChains = 2 * kMaxN + 3;
inline constexpr uint32_t kChainValues = 16;  // w
inline constexpr uint32_t kChainSteps = kChainValues - 1;
inline constexpr uint32_t kSuiteCount = 6;

enum class Family : uint8_t { sha2, shake };

struct Params {
  const char* name;
  Family family;
  uint32_t n;
  uint32_t layers;       // d
  uint32_t tree_height;  // h'
  uint32_t fors_height;  // a
  uint32_t fors_trees;   // k

  // A suite is a hash family at one node size; code is specialised by suite alone.
  HG_SHARED constexpr uint32_t suite() const {
    return (family == Family::sha2 ? 0 : 3) + n / 8 - 2;
  }
  constexpr bool has_shape_of(const Params& other) const {
    return family == other.family && n == other.n && layers == other.layers &&
           tree_height == other.tree_height && fors_height == other.fors_height &&
           fors_trees == other.fors_trees;
  }
  HG_SHARED constexpr uint32_t words() const { return n / 4; }
  HG_SHARED constexpr uint32_t chains() const { return 2 * n + 3; }
  HG_SHARED constexpr uint32_t leaves() const { return 1U << tree_height; }
  HG_SHARED constexpr uint32_t tree_nodes() const { return 2 * leaves() - 1; }
  HG_SHARED constexpr uint32_t tree_index_bits() const { return (layers - 1) * tree_height; }
  HG_SHARED constexpr uint32_t fors_digest_bytes() const {
    return (fors_trees * fors_height + 7) / 8;
  }
  HG_SHARED constexpr uint32_t digest_bytes() const {
    return fors_digest_bytes() + (tree_index_bits() + 7) / 8 + (tree_height + 7) / 8;
  }

  // Positions, in nodes, within a signature's body: all that follows the randomizer R.
  HG_SHARED constexpr uint32_t fors_position(uint32_t tree) const {
    return tree * (fors_height + 1);
  }
  HG_SHARED constexpr uint32_t wots_position(uint32_t layer) const {
    return fors_position(fors_trees) + layer * (chains() + tree_height);
  }
  HG_SHARED constexpr uint32_t path_position(uint32_t layer) const {
    return wots_position(layer) + chains();
  }
  HG_SHARED constexpr uint32_t body_nodes() const { return wots_position(layers); }
  HG_SHARED constexpr size_t body_bytes() const { return size_t{body_nodes()} * n; }
  constexpr size_t signature_bytes() const { return n + body_bytes(); }
  constexpr size_t seed_bytes() const { return size_t{3} * n; }
  constexpr size_t public_key_bytes() const { return size_t{2} * n; }
  constexpr size_t private_key_bytes() const { return size_t{4} * n; }

  // Where a node lies in a stored tree: the leaves first, then each level, the root last.
  HG_SHARED constexpr uint32_t node_position(uint32_t height, uint32_t index) const {
    return 2 * leaves() - (2 * leaves() >> height) + index;
  }
  // The nodes of that height and above, which end a stored tree.
  HG_SHARED constexpr uint32_t nodes_from(uint32_t height) const {
    return tree_nodes() - node_position(height, 0);
  }
};

// The shapes that cpu/slh_dsa and kernels/device can take, all with lg_w = 4. Code that relies on
// a bound asserts what it needs of the constant.
constexpr bool within_bounds(const Params& params) {
  const auto within = [](uint32_t least, uint32_t value, uint32_t most) {
    return least <= value && value <= most;
  };
  return params.n % 8 == 0 && within(16, params.n, kMaxN) && within(2, params.layers, kMaxLayers) &&
         within(1, params.tree_height, kMaxTreeHeight) &&
         within(kMinForsHeight, params.fors_height, kMaxForsHeight) &&
         within(1, params.fors_trees, kMaxForsTrees) && params.tree_index_bits() <= 64 &&
         params.digest_bytes() <= kMaxDigestBytes;
}

template <size_t Count>
constexpr bool within_bounds(const Params (&sets)[Count]) {
  bool all = true;
  for (const Params& params : sets) all = all && within_bounds(params);
  return all;
}

// In the order of their object identifiers. The C API and the service protocol use the position.
inline constexpr Params kSets[] = {
    {"SLH-DSA-SHA2-128s", Family::sha2, 16, 7, 9, 12, 14},
    {"SLH-DSA-SHA2-128f", Family::sha2, 16, 22, 3, 6, 33},
    {"SLH-DSA-SHA2-192s", Family::sha2, 24, 7, 9, 14, 17},
    {"SLH-DSA-SHA2-192f", Family::sha2, 24, 22, 3, 8, 33},
    {"SLH-DSA-SHA2-256s", Family::sha2, 32, 8, 8, 14, 22},
    {"SLH-DSA-SHA2-256f", Family::sha2, 32, 17, 4, 9, 35},
    {"SLH-DSA-SHAKE-128s", Family::shake, 16, 7, 9, 12, 14},
    {"SLH-DSA-SHAKE-128f", Family::shake, 16, 22, 3, 6, 33},
    {"SLH-DSA-SHAKE-192s", Family::shake, 24, 7, 9, 14, 17},
    {"SLH-DSA-SHAKE-192f", Family::shake, 24, 22, 3, 8, 33},
    {"SLH-DSA-SHAKE-256s", Family::shake, 32, 8, 8, 14, 22},
    {"SLH-DSA-SHAKE-256f", Family::shake, 32, 17, 4, 9, 35},
};
inline constexpr size_t kSetCount = std::size(kSets);
static_assert(within_bounds(kSets));

// kSetCount for a shape that is not a standard set.
constexpr size_t set_index(const Params& params) {
  size_t index = 0;
  while (index < kSetCount && !kSets[index].has_shape_of(params)) ++index;
  return index;
}

constexpr std::string_view short_name(const Params& params) {
  return std::string_view(params.name).substr(std::string_view("SLH-DSA-").size());
}

}  // namespace hashgrove
