// A key of any algorithm: its public half, and with it a secret, a reference, or neither. It never
// changes, and its copies share the secret, which alone is in SecureBytes.
#pragma once

#include "provider/keys/tall_secret.h"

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
  static Key of_tall_secret(TallSecret secret, std::shared_ptr<NewSecret> if_new = nullptr);

  Algorithm algorithm() const { return algorithm_; }
  Bytes public_key() const { return {public_key_.data(), public_key_size_}; }
  // A copy that must not outlive this. Threads that share a key then share no reference count.
  Key borrowed() const;
  Key public_half() const { return of_public(algorithm_, public_key()); }
  // The algorithm's name, or a tall key's set's.
  std::string set_name() const;
  uint32_t n() const;
  size_t signature_bytes() const;
  // The one that a signature has used. Empty unless it has the form of this stateful key's.
  std::optional<uint64_t> index_of(Bytes signature) const;

  // A key that can sign has one of these three. The first is FIPS 205's private key.
  bool has_secret() const { return secret_ != nullptr; }
  const TallSecret* tall_secret() const { return tall_secret_.get(); }
  const KeyReference* reference() const { return reference_.get(); }
  bool can_sign() const { return secret_ || tall_secret_ || reference_; }
  void check_can_sign() const;
  // Throws unless it has its secret.
  Bytes private_key() const;

  // Null unless this process has made the tall key.
  NewSecret* new_secret() const { return new_secret_.get(); }
  // Whether a plain file of it is a reference.
  bool is_held() const {
    return reference_ || (new_secret_ && new_secret_->home() != NewSecret::Home::file);
  }

 private:
  explicit Key(Algorithm algorithm) : algorithm_(algorithm) {}

  Algorithm algorithm_;
  std::array<uint8_t, kMaxTallPublicKeyBytes> public_key_{};
  size_t public_key_size_ = 0;
  std::shared_ptr<const uint8_t> secret_;  // the whole private key
  std::shared_ptr<const TallSecret> tall_secret_;
  std::shared_ptr<NewSecret> new_secret_;
  std::shared_ptr<const KeyReference> reference_;
};

// Throws unless the algorithm has raw private keys, and this has their length.
void check_private_key(Algorithm algorithm, Bytes private_key);

}  // namespace hashgrove
