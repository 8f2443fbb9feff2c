// WOTS+ (FIPS 205, section 5), for many one-time keys at once.
#pragma once

#include "cpu/slh_dsa/hasher.h"

namespace hashgrove::cpu {

struct WotsKey {
  const KeyState* key;
  Position position;
  uint32_t* node;  // its public key, or the message that it signs
};

constexpr size_t wots_trace_rows(const Params& params) {
  return size_t{params.chains()} * kChainValues * params.words();
}

// Algorithm 6, for up to kLanes keys. A trace receives every value of every chain, and is secret.
void wots_public_keys(const Context& context, std::span<const WotsKey> keys, Row* trace);

// Algorithm 7, by picking from the trace of the key in `lane`.
void wots_sign_from_trace(const Params& params, const Row* trace, uint32_t lane,
                          const uint32_t* message, uint8_t* signature);

// Algorithm 7, for keys of different layers of one signature.
void wots_sign(const Context& context, std::span<const WotsKey> keys, uint8_t* body);

// Algorithm 8 up to its last hash, for up to kMaxLayers keys: `values` holds each key's signature
// in turn, and then its chains' ends. The hasher's lanes are not swapped.
void wots_finish_chains(const Params& params, Hasher& hasher, std::span<const WotsKey> keys,
                        uint32_t* values);

}  // namespace hashgrove::cpu
