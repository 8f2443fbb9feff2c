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
using MessageInit = OSSL_FUNC_signature_sign_init_fn;
using MessageUpdate = OSSL_FUNC_signature_digest_sign_update_fn;
using SignMessageFinal = OSSL_FUNC_signature_digest_sign_final_fn;
using VerifyMessageFinal = int(void*);
#ifdef OSSL_FUNC_SIGNATURE_SIGN_MESSAGE_INIT
static_assert(std::is_same_v<MessageInit, OSSL_FUNC_signature_sign_message_init_fn> &&
              std::is_same_v<MessageInit, OSSL_FUNC_signature_verify_message_init_fn> &&
              std::is_same_v<MessageUpdate, OSSL_FUNC_signature_sign_message_update_fn> &&
              std::is_same_v<MessageUpdate, OSSL_FUNC_signature_verify_message_update_fn> &&
              std::is_same_v<SignMessageFinal, OSSL_FUNC_signature_sign_message_final_fn> &&
              std::is_same_v<VerifyMessageFinal, OSSL_FUNC_signature_verify_message_final_fn>);
static_assert(kSignMessageInit == OSSL_FUNC_SIGNATURE_SIGN_MESSAGE_INIT &&
              kVerifyMessageInit == OSSL_FUNC_SIGNATURE_VERIFY_MESSAGE_INIT &&
              kVerifyMessageFinal == OSSL_FUNC_SIGNATURE_VERIFY_MESSAGE_FINAL);
#endif

// Gives 1, or 0 after an error.
template <class Body>
int with_context(void* context, const Body& body) {
  auto& state = *static_cast<SignatureContext*>(context);
  return state.provider().guard([&] {
    body(state);
    return 1;
  });
}

// Gives 1 for a good signature and 0 for a bad one, and is negative if it cannot tell.
template <class Body>
int verdict(void* context, const Body& body) {
  auto& state = *static_cast<SignatureContext*>(context);
  return state.provider().guard([&]() -> int { return body(state); }, -1);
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

template <Operation Purpose, Request::Form Form = Request::Form::message>
int start_signature(void* context, void* key, const OSSL_PARAM params[]) {
  return with_context(context, [&](SignatureContext& s) {
    s.start(static_cast<KeyObject*>(key), params, Purpose, Form);
  });
}

// The digest's name is ignored. CMS and CA tools pass one whatever the key, and the algorithm
// alone decides how the message is hashed.
template <Operation Purpose>
int start_digest(void* context, const char*, void* key, const OSSL_PARAM params[]) {
  return start_signature<Purpose>(context, key, params);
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
  return with_context(context, [&](SignatureContext& s) { s.sign({}, signature, size, capacity); });
}

int verify(void* context, const unsigned char* signature, size_t size, const unsigned char* message,
           size_t message_size) {
  return verdict(context, [&](SignatureContext& s) {
    return s.verify(input(message, message_size), input(signature, size));
  });
}

int finish_verifying(void* context, const unsigned char* signature, size_t size) {
  return verdict(context,
                 [&](SignatureContext& s) { return s.verify({}, input(signature, size)); });
}

int finish_verifying_message(void* context) {
  return verdict(context,
                 [&](SignatureContext& s) { return s.verify({}, s.expected_signature()); });
}

int set_params(void* context, const OSSL_PARAM params[]) {
  return with_context(context, [&](SignatureContext& s) { s.set_params(params); });
}

int get_params(void* context, OSSL_PARAM params[]) {
  return with_context(context, [&](SignatureContext& s) { s.get_params(params); });
}

const OSSL_PARAM* settable_params(void*, void*) { return signature_params(); }

const OSSL_PARAM* gettable_params(void*, void*) {
  static const OSSL_PARAM kParams[] = {
      OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_ALGORITHM_ID, nullptr, 0), OSSL_PARAM_END};
  return kParams;
}

}  // namespace

Dispatch signature_dispatch(Algorithm algorithm, Release host) {
  Dispatch table = {
      entry<OSSL_FUNC_signature_newctx_fn>(OSSL_FUNC_SIGNATURE_NEWCTX,
                                           bound_to<NewContext>(algorithm)),
      entry<OSSL_FUNC_signature_freectx_fn>(OSSL_FUNC_SIGNATURE_FREECTX, destroy<SignatureContext>),
      entry<OSSL_FUNC_signature_dupctx_fn>(OSSL_FUNC_SIGNATURE_DUPCTX, duplicate),
      entry<OSSL_FUNC_signature_digest_sign_init_fn>(OSSL_FUNC_SIGNATURE_DIGEST_SIGN_INIT,
                                                     start_digest<Operation::sign>),
      entry<OSSL_FUNC_signature_digest_sign_update_fn>(OSSL_FUNC_SIGNATURE_DIGEST_SIGN_UPDATE,
                                                       update),
      entry<OSSL_FUNC_signature_digest_sign_final_fn>(OSSL_FUNC_SIGNATURE_DIGEST_SIGN_FINAL,
                                                      finish_signing),
      entry<OSSL_FUNC_signature_digest_sign_fn>(OSSL_FUNC_SIGNATURE_DIGEST_SIGN, sign),
      entry<OSSL_FUNC_signature_digest_verify_init_fn>(OSSL_FUNC_SIGNATURE_DIGEST_VERIFY_INIT,
                                                       start_digest<Operation::verify>),
      entry<OSSL_FUNC_signature_digest_verify_update_fn>(OSSL_FUNC_SIGNATURE_DIGEST_VERIFY_UPDATE,
                                                         update),
      entry<OSSL_FUNC_signature_digest_verify_final_fn>(OSSL_FUNC_SIGNATURE_DIGEST_VERIFY_FINAL,
                                                        finish_verifying),
      entry<OSSL_FUNC_signature_digest_verify_fn>(OSSL_FUNC_SIGNATURE_DIGEST_VERIFY, verify),
      entry<OSSL_FUNC_signature_set_ctx_params_fn>(OSSL_FUNC_SIGNATURE_SET_CTX_PARAMS, set_params),
      entry<OSSL_FUNC_signature_settable_ctx_params_fn>(OSSL_FUNC_SIGNATURE_SETTABLE_CTX_PARAMS,
                                                        settable_params),
      entry<OSSL_FUNC_signature_get_ctx_params_fn>(OSSL_FUNC_SIGNATURE_GET_CTX_PARAMS, get_params),
      entry<OSSL_FUNC_signature_gettable_ctx_params_fn>(OSSL_FUNC_SIGNATURE_GETTABLE_CTX_PARAMS,
                                                        gettable_params)};
  // A pure key has no sign_init: with it, `cms -noattr` would sign a digest in place of the
  // content.
  if (algorithm.prehash()) {
    table.insert(table.end(), {entry<OSSL_FUNC_signature_sign_init_fn>(
                                   OSSL_FUNC_SIGNATURE_SIGN_INIT,
                                   start_signature<Operation::sign, Request::Form::digest>),
                               entry<OSSL_FUNC_signature_verify_init_fn>(
                                   OSSL_FUNC_SIGNATURE_VERIFY_INIT,
                                   start_signature<Operation::verify, Request::Form::digest>)});
  }
  // Before 3.4, OpenSSL rejects sign and verify without an init function that it knows.
  if (algorithm.prehash() || host >= Release(3, 4)) {
    table.insert(table.end(),
                 {entry<OSSL_FUNC_signature_sign_fn>(OSSL_FUNC_SIGNATURE_SIGN, sign),
                  entry<OSSL_FUNC_signature_verify_fn>(OSSL_FUNC_SIGNATURE_VERIFY, verify),
                  entry<MessageInit>(kSignMessageInit, start_signature<Operation::sign>),
                  entry<MessageUpdate>(kSignMessageUpdate, update),
                  entry<SignMessageFinal>(kSignMessageFinal, finish_signing),
                  entry<MessageInit>(kVerifyMessageInit, start_signature<Operation::verify>),
                  entry<MessageUpdate>(kVerifyMessageUpdate, update),
                  entry<VerifyMessageFinal>(kVerifyMessageFinal, finish_verifying_message)});
  }
  return table;
}

}  // namespace hashgrove::provider
