// Keys in DER (RFC 9909).
#pragma once

#include <openssl/x509.h>

#include "provider/openssl/key.h"

namespace hashgrove::provider {

// No key of ours is near this size, even with attributes.
inline constexpr size_t kMaxEncodedKeyBytes = 4096;

using PrivateKeyInfo = Owned<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free>;
using PublicKeyInfo = Owned<X509_PUBKEY, X509_PUBKEY_free>;

std::array<uint8_t, 13> algorithm_identifier(Algorithm algorithm);

PrivateKeyInfo to_private_key_info(const Key& key);
PublicKeyInfo to_public_key_info(const Key& key);

// Whether the first bytes of an encoding name this algorithm, where a key's identifier would be.
inline constexpr size_t kIdentifyingBytes = 24;
bool announces(Algorithm algorithm, bool is_private, Bytes start);

// For an encoding that announces the key's algorithm. They throw an Error if it is malformed.
void parse_private_key_info(Bytes der, Key& key);
void parse_public_key_info(Bytes der, Key& key);

}  // namespace hashgrove::provider
