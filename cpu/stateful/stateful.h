// XMSS and XMSS^MT (RFC 8391), and LMS and HSS (RFC 8554), as SP 800-208 profiles them.
#pragma once

#include "cpu/tall/plain_tree.h"

namespace hashgrove::tall {

// Completes a signature that already ends with its path, and returns the root that it leads to.
using StatefulSign = Node(Hasher& hasher, const TallKey& key, uint32_t index,
                          const MessageFeed& message, Output signature);
// Null if the signature is valid, and otherwise why not. The key is well-formed, and of this set.
// The message is not read for a signature that is malformed.
using StatefulVerify = const char*(Hasher& hasher, const TallSet& set, Bytes public_key,
                                   const MessageFeed& message, Bytes signature);

StatefulSign xmss_sign, hss_sign;
StatefulVerify xmss_verify, hss_verify;

}  // namespace hashgrove::tall
