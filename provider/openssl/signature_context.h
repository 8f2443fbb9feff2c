// The state of one signing or verifying operation.
#pragma once

#include "provider/openssl/key.h"

namespace hashgrove::provider {

// OpenSSL 3.0's headers lack these names.
inline constexpr const char* kContextString = "context-string";
inline constexpr const char* kTestEntropy = "test-entropy";
inline constexpr const char* kDeterministic = "deterministic";
inline constexpr const char* kMessageEncoding = "message-encoding";
inline constexpr const char* kSignature = "signature";

class SignatureContext {
 public:
  // Pure signing reads the message twice, so one that arrives in pieces has to be kept.
  static constexpr size_t kMaxBufferedBytes = size_t{4} << 30;

  SignatureContext(ProviderContext& provider, Algorithm algorithm)
      : provider_(provider), algorithm_(algorithm) {}
  SignatureContext(const SignatureContext& other) = default;
  SignatureContext& operator=(const SignatureContext&) = delete;

  ProviderContext& provider() const { return provider_; }

  // A null key keeps the previous one. With `takes_digest`, the input of a pre-hash algorithm has
  // been hashed already.
  void start(const Key* key, const OSSL_PARAM params[], bool takes_digest = false);
  void set_params(const OSSL_PARAM params[]);
  void get_params(OSSL_PARAM params[]) const;

  void update(Bytes piece);
  // Without `whole`, the message is what update() was given. A null signature asks for the size.
  void sign(std::optional<Bytes> whole, uint8_t* signature, size_t* size, size_t capacity);
  bool verify(std::optional<Bytes> whole, Bytes signature);
  Bytes expected_signature() const { return expected_signature_; }

 private:
  using Block = std::vector<uint8_t>;

  const Key& key() const;
  Message message(std::optional<Bytes> whole);
  Digest& prehash();

  ProviderContext& provider_;
  Algorithm algorithm_;
  std::shared_ptr<const Key> key_;
  std::vector<uint8_t> context_;
  std::vector<uint8_t> test_entropy_;
  std::vector<uint8_t> expected_signature_;
  bool deterministic_ = false;
  bool raw_ = false;
  bool takes_digest_ = false;
  // OpenSSL copies a context to finish it, so the copies share their blocks.
  std::vector<std::shared_ptr<Block>> blocks_;
  size_t buffered_ = 0;
  std::optional<Digest> prehash_;
};

}  // namespace hashgrove::provider
