// Key files without a provider: PEM, encryption and certificates around key_format.h's structures.
#pragma once

#include "provider/keys/key_format.h"

namespace hashgrove {

// A public key, with its private key, its reference, or neither.
struct KeyMaterial {
  Algorithm algorithm;
  std::vector<uint8_t> public_key;
  SecureBytes private_key = {};
  std::optional<KeyReference> reference = {};

  // These two throw if the key is malformed.
  static KeyMaterial of_public(Algorithm algorithm, Bytes public_key);
  static KeyMaterial of_private(Algorithm algorithm, Bytes private_key);
  static KeyMaterial of_reference(const KeyReference& reference);

  // Throws unless it has a private key or a reference.
  void check_can_sign() const;
};

using Password = std::optional<std::span<const char>>;

inline constexpr size_t kMaxKeyFileBytes = 4 << 20;

// The first private key or reference in PEM, DER or PKCS#12. Unless `is_private`, the public half
// of the first key or certificate. If that first one is damaged or not ours it throws, since a
// later one, such as an issuer's, is another key.
KeyMaterial load_key(Bytes file, bool is_private, Password password);

// PKCS#8, which a password encrypts as `openssl pkey -aes256` does, or SubjectPublicKeyInfo.
SecureBytes save_key(const KeyMaterial& key, bool is_private, bool pem, Password password);

}  // namespace hashgrove
