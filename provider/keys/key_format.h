// Keys in DER (RFC 9909 and RFC 9802). They are also read from BER, as OpenSSL reads its own.
#pragma once

#include <openssl/x509.h>

#include "provider/keys/key.h"

namespace hashgrove {

// A held key's private part is its reference.
enum class KeyPart : uint8_t { public_key, private_key };

inline constexpr uint8_t kSequence = V_ASN1_CONSTRUCTED | V_ASN1_SEQUENCE;

using PrivateKeyInfo = Owned<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free>;
using PublicKeyInfo = Owned<X509_PUBKEY, X509_PUBKEY_free>;

std::vector<uint8_t> algorithm_identifier(Algorithm algorithm);

PrivateKeyInfo to_private_key_info(const Key& key);
// With `legacy` an XMSS or HSS key is in an OCTET STRING, under its older identifier if it has one.
PublicKeyInfo to_public_key_info(const Key& key, bool legacy = false);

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
Bytes announced_oid(KeyPart part, Bytes start);
std::optional<Algorithm> announced_algorithm(KeyPart part, Bytes start);

// For an encoding that announces the algorithm. Throws an Error if it is malformed.
Key parse_key_info(Algorithm algorithm, KeyPart part, Bytes encoding);

// What any PKCS#8 has. Throws an Error if it is malformed.
struct PrivateKeyFields {
  SecureBytes private_key;
  std::vector<uint8_t> public_key;  // empty if none is attached
};
PrivateKeyFields parse_private_key_fields(Bytes encoding);

// The contents of an OCTET STRING that fills the bytes, or else the bytes themselves.
Bytes without_wrapping(Bytes bytes);

}  // namespace hashgrove
