// XMSS and XMSS^MT (RFC 8391), and LMS and HSS (RFC 8554), as SP 800-208 profiles them.
#pragma once

#include "cpu/tall/plain_tree.h"

namespace hashgrove::tall {

struct MessageHash {
  Node randomizer, digest;
  bool operator==(const MessageHash&) const = default;
};
// From two computations, or twice the same.
using MessageHashes = std::array<MessageHash, 2>;

// Returns the randomizer, and starts the hash that takes the message and gives the digest.
using StatefulStart = Node(Hasher& hasher, const TallKey& key, uint32_t index);
// Completes a signature that already ends with its path. It signs the first of the hashes, and
// returns whether the result verifies with the second.
using StatefulSign = bool(Hasher& hasher, const TallKey& key, uint32_t index,
                          const MessageHashes& hashes, Output signature);
// Null if the signature is valid, and otherwise why not. The key is well-formed, and of this set.
// The message is not read for a signature that is malformed.
using StatefulVerify = const char*(Hasher& hasher, const TallSet& set, Bytes public_key,
                                   const MessageFeed& message, Bytes signature);

// Empty if it is malformed, or if the index has more than 64 bits.
using StatefulIndex = std::optional<uint64_t>(const TallSet& set, Bytes public_key,
                                              Bytes signature);

StatefulIndex xmss_index, hss_index;
StatefulStart xmss_start, hss_start;
StatefulSign xmss_sign, hss_sign;
StatefulVerify xmss_verify, hss_verify;

}  // namespace hashgrove::tall
