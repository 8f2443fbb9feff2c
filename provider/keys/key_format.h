// Keys in DER (RFC 9909 and RFC 9802). They are also read from BER, as OpenSSL reads its own.
#pragma once

#include <openssl/x509.h>

#include "provider/keys/reference.h"
#include "provider/keys/secure_bytes.h"

namespace hashgrove {

inline constexpr uint8_t kSequence = V_ASN1_CONSTRUCTED | V_ASN1_SEQUENCE;

using PrivateKeyInfo = Owned<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free>;
using PublicKeyInfo = Owned<X509_PUBKEY, X509_PUBKEY_free>;

std::vector<uint8_t> algorithm_identifier(Algorithm algorithm);

// `octets` is a private key, or what a reference has in its place.
PrivateKeyInfo to_private_key_info(Algorithm algorithm, Bytes octets);
PublicKeyInfo to_public_key_info(Algorithm algorithm, Bytes public_key);

// An element's identifier and length.
struct BerHeader {
  uint8_t identifier;
  size_t size;                    // of the header
  std::optional<size_t> content;  // empty if the length is indefinite

  // Empty unless the whole header is there.
  static std::optional<BerHeader> parse(Bytes bytes);
};

// The algorithm that the first bytes of an encoding name, where a key's identifier would be. No
// key of ours is shorter than these bytes.
inline constexpr size_t kIdentifyingBytes = 48;
std::optional<Algorithm> announced_algorithm(bool is_private, Bytes start);

// One of the two.
struct PrivateKeyOrReference {
  SecureBytes private_key;
  std::optional<KeyReference> reference;
};

// Throws unless the algorithm has private keys outside a key store, and this has their length.
void check_private_key(Algorithm algorithm, Bytes private_key);

// For an encoding that announces the algorithm. They throw an Error if it is malformed.
PrivateKeyOrReference parse_private_key_info(Algorithm algorithm, Bytes encoding);
std::vector<uint8_t> parse_public_key_info(Algorithm algorithm, Bytes encoding);

}  // namespace hashgrove
