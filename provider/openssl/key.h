// The provider's key object.
#pragma once

#include "provider/keys/key_format.h"
#include "provider/openssl/provider_context.h"

namespace hashgrove::provider {

// The parameter that names a tall key's set.
inline constexpr const char* kSet = "set";

// It is empty, public, private, or held: a public key whose holder signs for it. Only a secret
// lies in OpenSSL's secure heap, which may be small.
class Key {
 public:
  Key(ProviderContext& provider, Algorithm algorithm)
      : provider_(&provider), algorithm_(algorithm) {}

  ProviderContext& provider() const { return *provider_; }
  Algorithm algorithm() const { return algorithm_; }

  bool has_public() const { return public_size_ != 0; }
  bool has_secret() const { return secret_ != nullptr; }
  // Null unless the key is held.
  const KeyReference* reference() const { return reference_.get(); }
  bool can_sign() const { return secret_ || reference_; }
  // Each throws if the key lacks that part.
  Bytes public_key() const;
  Bytes private_key() const;

  // These throw for an empty key of a tall algorithm, since the public key names the set.
  uint32_t n() const;
  size_t signature_bytes() const;

  void set_public(Bytes key);
  // The whole key, or its first half after set_public(). It must agree with a public key set
  // before.
  void set_private(Bytes key);
  void set_held(const KeyReference& reference);
  void drop_private();

  // From 3n bytes of seed, for FIPS 205.
  void generate(Bytes seed);
  // Throws unless the seeds give the root, or this process's store has the held key.
  void check_pair() const;

 private:
  ProviderContext* provider_;
  Algorithm algorithm_;
  uint8_t public_[kMaxTallPublicKeyBytes] = {};
  size_t public_size_ = 0;
  std::shared_ptr<const SecureBytes> secret_;  // the whole private key, which copies share
  std::shared_ptr<const KeyReference> reference_;
};

}  // namespace hashgrove::provider
