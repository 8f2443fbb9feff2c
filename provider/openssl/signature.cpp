// The signature operation's entry points, for each generation of OpenSSL's interface.

#include <openssl/core_names.h>

#include "provider/openssl/operations.h"
#include "provider/openssl/signature_context.h"

namespace hashgrove::provider {
namespace {

// From OpenSSL 3.4. They are spelt out so that a build with 3.0's headers serves later releases.
constexpr int kSignMessageInit = 27;
constexpr int kSignMessageUpdate = 28;
constexpr int kSignMessageFinal = 29;
constexpr int kVerifyMessageInit = 30;
constexpr int kVerifyMessageUpdate = 31;
constexpr int kVerifyMessageFinal = 32;
#ifdef OSSL_FUNC_SIGNATURE_SIGN_MESSAGE_INIT
static_assert(kSignMessageInit == OSSL_FUNC_SIGNATURE_SIGN_MESSAGE_INIT &&
              kVerifyMessageInit == OSSL_FUNC_SIGNATURE_VERIFY_MESSAGE_INIT &&
              kVerifyMessageFinal == OSSL_FUNC_SIGNATURE_VERIFY_MESSAGE_FINAL);
#endif

template <class Body>
int with_context(void* context, const Body& body) {
  auto& state = *static_cast<SignatureContext*>(context);
  return state.provider().guard([&]() -> int {
    if constexpr (std::is_void_v<decltype(body(state))>) {
      body(state);
      return 1;
    } else {
      return body(state);
    }
  });
}

Bytes input(const unsigned char* data, size_t size) {
  if (data == nullptr && size != 0)
    throw Error(Reason::invalid_parameter, "an input is NULL but not empty");
  return {data, size};
}

template <size_t Index>
struct NewContext {
  static void* call(void* provctx, const char*) {
    ProviderContext& provider = ProviderContext::from(provctx);
    return provider.guard([&] { return new SignatureContext(provider, {Index}); });
  }
};

void* duplicate(void* context) {
  const auto& state = *static_cast<SignatureContext*>(context);
  return state.provider().guard([&] { return new SignatureContext(state); });
}

int start_message(void* context, void* key, const OSSL_PARAM params[]) {
  return with_context(context,
                      [&](SignatureContext& s) { s.start(static_cast<Key*>(key), params); });
}

int start_prehashed(void* context, void* key, const OSSL_PARAM params[]) {
  return with_context(context,
                      [&](SignatureContext& s) { s.start(static_cast<Key*>(key), params, true); });
}

// The digest's name is ignored. CMS and CA tools pass one whatever the key, and the algorithm
// alone decides how the message is hashed.
int start_digest(void* context, const char*, void* key, const OSSL_PARAM params[]) {
  return start_message(context, key, params);
}

int update(void* context, const unsigned char* data, size_t size) {
  return with_context(context, [&](SignatureContext& s) { s.update(input(data, size)); });
}

int sign(void* context, unsigned char* signature, size_t* size, size_t capacity,
         const unsigned char* message, size_t message_size) {
  return with_context(context, [&](SignatureContext& s) {
    s.sign(signature == nullptr ? Bytes() : input(message, message_size), signature, size,
           capacity);
  });
}

int finish_signing(void* context, unsigned char* signature, size_t* size, size_t capacity) {
  return with_context(
      context, [&](SignatureContext& s) { s.sign(std::nullopt, signature, size, capacity); });
}

int verify(void* context, const unsigned char* signature, size_t size, const unsigned char* message,
           size_t message_size) {
  return with_context(context, [&](SignatureContext& s) {
    return s.verify(input(message, message_size), input(signature, size));
  });
}

int finish_verifying(void* context, const unsigned char* signature, size_t size) {
  return with_context(
      context, [&](SignatureContext& s) { return s.verify(std::nullopt, input(signature, size)); });
}

int finish_verifying_message(void* context) {
  return with_context(
      context, [&](SignatureContext& s) { return s.verify(std::nullopt, s.expected_signature()); });
}

int set_params(void* context, const OSSL_PARAM params[]) {
  return with_context(context, [&](SignatureContext& s) { s.set_params(params); });
}

int get_params(void* context, OSSL_PARAM params[]) {
  return with_context(context, [&](SignatureContext& s) { s.get_params(params); });
}

const OSSL_PARAM* settable_params(void*, void*) {
  static const OSSL_PARAM kParams[] = {OSSL_PARAM_octet_string(kContextString, nullptr, 0),
                                       OSSL_PARAM_octet_string(kTestEntropy, nullptr, 0),
                                       OSSL_PARAM_int(kDeterministic, nullptr),
                                       OSSL_PARAM_int(kMessageEncoding, nullptr),
                                       OSSL_PARAM_octet_string(kSignature, nullptr, 0),
                                       OSSL_PARAM_END};
  return kParams;
}

const OSSL_PARAM* gettable_params(void*, void*) {
  static const OSSL_PARAM kParams[] = {
      OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_ALGORITHM_ID, nullptr, 0), OSSL_PARAM_END};
  return kParams;
}

}  // namespace

Dispatch signature_dispatch(Algorithm algorithm) {
  Dispatch table = {entry(OSSL_FUNC_SIGNATURE_NEWCTX, bound_to<NewContext>(algorithm)),
                    entry(OSSL_FUNC_SIGNATURE_FREECTX, destroy<SignatureContext>),
                    entry(OSSL_FUNC_SIGNATURE_DUPCTX, duplicate),
                    entry(OSSL_FUNC_SIGNATURE_DIGEST_SIGN_INIT, start_digest),
                    entry(OSSL_FUNC_SIGNATURE_DIGEST_SIGN_UPDATE, update),
                    entry(OSSL_FUNC_SIGNATURE_DIGEST_SIGN_FINAL, finish_signing),
                    entry(OSSL_FUNC_SIGNATURE_DIGEST_SIGN, sign),
                    entry(OSSL_FUNC_SIGNATURE_DIGEST_VERIFY_INIT, start_digest),
                    entry(OSSL_FUNC_SIGNATURE_DIGEST_VERIFY_UPDATE, update),
                    entry(OSSL_FUNC_SIGNATURE_DIGEST_VERIFY_FINAL, finish_verifying),
                    entry(OSSL_FUNC_SIGNATURE_DIGEST_VERIFY, verify),
                    entry(OSSL_FUNC_SIGNATURE_SET_CTX_PARAMS, set_params),
                    entry(OSSL_FUNC_SIGNATURE_SETTABLE_CTX_PARAMS, settable_params),
                    entry(OSSL_FUNC_SIGNATURE_GET_CTX_PARAMS, get_params),
                    entry(OSSL_FUNC_SIGNATURE_GETTABLE_CTX_PARAMS, gettable_params)};
  // A pure key has no sign_init: with it, `cms -noattr` would sign a digest in place of the
  // content.
  if (algorithm.prehash()) {
    table.insert(table.end(), {entry(OSSL_FUNC_SIGNATURE_SIGN_INIT, start_prehashed),
                               entry(OSSL_FUNC_SIGNATURE_VERIFY_INIT, start_prehashed)});
  }
  // Before 3.4, OpenSSL rejects sign and verify without an init function that it knows.
  const bool has_message_functions = OPENSSL_version_major() > 3 || OPENSSL_version_minor() >= 4;
  if (algorithm.prehash() || has_message_functions) {
    table.insert(table.end(),
                 {entry(OSSL_FUNC_SIGNATURE_SIGN, sign), entry(OSSL_FUNC_SIGNATURE_VERIFY, verify),
                  entry(kSignMessageInit, start_message), entry(kSignMessageUpdate, update),
                  entry(kSignMessageFinal, finish_signing),
                  entry(kVerifyMessageInit, start_message), entry(kVerifyMessageUpdate, update),
                  entry(kVerifyMessageFinal, finish_verifying_message)});
  }
  return table;
}

}  // namespace hashgrove::provider
