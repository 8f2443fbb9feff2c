// A key of any algorithm: its public half, and with it a secret, a reference, or neither. It never
// changes, and its copies share the secret, which alone lies in OpenSSL's secure heap.
#pragma once

#include "provider/keys/reference.h"
#include "provider/keys/secure_bytes.h"

namespace hashgrove {

class Key {
 public:
  // These throw if the key is malformed.
  static Key of_public(Algorithm algorithm, Bytes public_key);
  static Key of_private(Algorithm algorithm, Bytes private_key);
  // The same without a copy. The bytes must outlive the key and its copies.
  static Key borrowing(Algorithm algorithm, Bytes private_key);
  static Key of_reference(const KeyReference& reference);
  static Key of_reference(std::shared_ptr<const KeyReference> reference);

  Algorithm algorithm() const { return algorithm_; }
  Bytes public_key() const { return {public_key_.data(), public_key_size_}; }
  Key public_half() const { return of_public(algorithm_, public_key()); }
  // The algorithm's name, or a tall key's set's.
  std::string set_name() const;
  uint32_t n() const;
  size_t signature_bytes() const;

  bool has_secret() const { return secret_ != nullptr; }
  // Null unless the key is held.
  const KeyReference* reference() const { return reference_.get(); }
  bool can_sign() const { return secret_ || reference_; }
  void check_can_sign() const;
  // Throws unless it has its secret.
  Bytes private_key() const;

 private:
  explicit Key(Algorithm algorithm) : algorithm_(algorithm) {}

  Algorithm algorithm_;
  std::array<uint8_t, kMaxTallPublicKeyBytes> public_key_{};
  size_t public_key_size_ = 0;
  std::shared_ptr<const uint8_t> secret_;  // the whole private key
  std::shared_ptr<const KeyReference> reference_;
};

// Throws unless the algorithm has private keys outside a key store, and this has their length.
void check_private_key(Algorithm algorithm, Bytes private_key);

}  // namespace hashgrove
