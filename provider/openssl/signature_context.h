// The state of one signing or verifying operation.
#pragma once

#include "provider/openssl/key.h"
#include "provider/openssl/parameters.h"

namespace hashgrove::provider {

// OpenSSL 3.0's headers lack these names.
inline constexpr const char* kContextString = "context-string";
inline constexpr const char* kTestEntropy = "test-entropy";
inline constexpr const char* kDeterministic = "deterministic";
inline constexpr const char* kMessageEncoding = "message-encoding";
inline constexpr const char* kSignature = "signature";

const OSSL_PARAM* signature_params();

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
  // The message is what update() was given, and then `rest`. A null signature asks for the size.
  void sign(Bytes rest, uint8_t* signature, size_t* size, size_t capacity);
  bool verify(Bytes rest, Bytes signature);
  Bytes expected_signature() const { return expected_signature_; }

 private:
  using Block = std::vector<uint8_t>;

  const Key& key() const;
  void apply(const OSSL_PARAM params[]);
  void keep(Bytes piece);
  void make_signature(Bytes rest, std::span<uint8_t> signature);
  Message message(Bytes rest);
  Digest& prehash();

  ProviderContext& provider_;
  Algorithm algorithm_;
  std::optional<Key> key_;
  Rejections rejections_{signature_params()};
  std::vector<uint8_t> context_;
  std::vector<uint8_t> test_entropy_;
  std::vector<uint8_t> expected_signature_;
  bool deterministic_ = false;
  bool raw_ = false;
  bool takes_digest_ = false;
  // OpenSSL copies a context to finish it, so the copies share their blocks.
  std::vector<std::shared_ptr<Block>> blocks_;
  size_t buffered_ = 0;
  bool lost_piece_ = false;
  std::optional<Digest> prehash_;
};

}  // namespace hashgrove::provider
