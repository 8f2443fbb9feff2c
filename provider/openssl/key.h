// The provider's key object.
#pragma once

#include <openssl/crypto.h>

#include "provider/openssl/provider_context.h"

namespace hashgrove::provider {

// Objects of derived classes live in OpenSSL's secure heap, and are wiped when freed.
struct InSecureHeap {
  static void* operator new(size_t size) {
    void* memory = OPENSSL_secure_zalloc(size);
    if (memory == nullptr) throw std::bad_alloc();
    return memory;
  }
  static void operator delete(void* memory, size_t size) {
    OPENSSL_secure_clear_free(memory, size);
  }
};

class Key : public InSecureHeap {
 public:
  Key(ProviderContext& provider, Algorithm algorithm)
      : provider_(&provider), algorithm_(algorithm) {}

  ProviderContext& provider() const { return *provider_; }
  Algorithm algorithm() const { return algorithm_; }
  const Params& params() const { return algorithm_.params(); }

  bool has_public() const { return has_public_; }
  bool has_private() const { return has_private_; }
  // Each throws if the key lacks that part.
  Bytes public_key() const;
  Bytes private_key() const;

  void set_public(Bytes key);
  // The whole key, or its first half after set_public(). It must agree with a public key set
  // before.
  void set_private(Bytes key);
  void drop_private();

  // From 3n bytes of seed.
  void generate(Bytes seed);
  // Throws unless the seeds give the root.
  void check_pair() const;

 private:
  ProviderContext* provider_;
  Algorithm algorithm_;
  bool has_public_ = false;
  bool has_private_ = false;
  uint8_t bytes_[4 * kMaxN] = {};
};

}  // namespace hashgrove::provider
