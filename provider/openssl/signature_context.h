// The state of one signing or verifying operation.
#pragma once

#include "provider/openssl/key_object.h"
#include "provider/openssl/parameters.h"
#include "provider/signing/gathered_message.h"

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
  SignatureContext(ProviderContext& provider, Algorithm algorithm)
      : provider_(provider), algorithm_(algorithm) {}
  SignatureContext(const SignatureContext& other) = default;
  SignatureContext& operator=(const SignatureContext&) = delete;

  ProviderContext& provider() const { return provider_; }

  // A null key keeps the previous one. `form` is that of the input: a message or a digest.
  void start(const KeyObject* key, const OSSL_PARAM params[], Operation operation,
             Request::Form form);
  void set_params(const OSSL_PARAM params[]);
  void get_params(OSSL_PARAM params[]) const;

  void update(Bytes piece);
  // The message is what update() was given, and then `rest`. A null signature asks for the size.
  void sign(Bytes rest, uint8_t* signature, size_t* size, size_t capacity);
  bool verify(Bytes rest, Bytes signature);
  Bytes expected_signature() const { return expected_signature_; }

 private:
  const Key& key() const;
  void apply(const OSSL_PARAM params[]);
  void make_signature(Bytes rest, std::span<uint8_t> signature);
  Request request(Bytes rest);

  ProviderContext& provider_;
  Algorithm algorithm_;
  std::optional<Key> key_;
  Rejections rejections_{signature_params()};
  std::vector<uint8_t> context_;
  std::vector<uint8_t> test_entropy_;
  std::vector<uint8_t> expected_signature_;
  bool deterministic_ = false;
  bool raw_ = false;
  Request::Form form_ = Request::Form::message;
  std::optional<GatheredMessage> message_;
  SignerPointer signer_;  // here, since a paused job's stack may never unwind
};

}  // namespace hashgrove::provider
