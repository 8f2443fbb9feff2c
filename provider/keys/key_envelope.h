// Key files without a provider: PEM, encryption and certificates around key_format.h's structures.
#pragma once

#include <stdexcept>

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

struct WrongPassword : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The first private key or reference in PEM or DER. Unless `is_private`, the public half of the
// first key or certificate. Throws Error or WrongPassword.
KeyMaterial load_key(Bytes file, bool is_private, Password password);

// PKCS#8, which a password encrypts as `openssl pkey -aes256` does, or SubjectPublicKeyInfo.
SecureBytes save_key(const KeyMaterial& key, bool is_private, bool pem, Password password);

}  // namespace hashgrove
