#include "provider/openssl/signature_context.h"

#include <openssl/core_names.h>

#include "provider/base/handshake.h"
#include "provider/openssl/async_wait.h"

namespace hashgrove::provider {

const OSSL_PARAM* signature_params() {
  static const OSSL_PARAM kParams[] = {
      OSSL_PARAM_octet_string(kContextString, nullptr, 0),
      OSSL_PARAM_octet_string(kTestEntropy, nullptr, 0),
      OSSL_PARAM_int(kDeterministic, nullptr),
      OSSL_PARAM_int(kMessageEncoding, nullptr),
      OSSL_PARAM_octet_string(kSignature, nullptr, 0),
      OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_DIGEST, nullptr, 0),
      OSSL_PARAM_END};
  return kParams;
}

// Wrong settings are reported later, because X.509 takes a failure here for a bad signature.
void SignatureContext::start(const KeyObject* key, const OSSL_PARAM params[], Operation operation,
                             Request::Form form) {
  if (key != nullptr) {
    if (key->algorithm != algorithm_) {
      throw Error(Reason::invalid_key,
                  "the key is for " + key->algorithm.name() + ", not " + algorithm_.name());
    }
    key_ = key->key();
  }
  this->key();
  form_ = form;
  message_.emplace(provider_.primitives(), algorithm_,
                   operation == Operation::sign && provider_.settings().fault_check);
  rejections_.clear();
  set_params(params);
}

void SignatureContext::set_params(const OSSL_PARAM params[]) {
  rejections_.set(params, [&] { apply(params); });
}

void SignatureContext::apply(const OSSL_PARAM params[]) {
  if (const std::optional<Bytes> context = find_bytes(params, kContextString)) {
    Request{.context = *context}.check(key());
    context_.assign(context->begin(), context->end());
  }
  if (const std::optional<Bytes> entropy = find_bytes(params, kTestEntropy)) {
    if (entropy->empty()) throw Error(Reason::invalid_parameter, "test-entropy is empty");
    Request{.entropy = *entropy}.check(key());
    test_entropy_.assign(entropy->begin(), entropy->end());
  }
  // It says what made the digest that is the input. With a message as the input it has no part.
  const std::optional<std::string> digest = find_text(params, OSSL_SIGNATURE_PARAM_DIGEST);
  if (digest && form_ == Request::Form::digest) {
    const HashId expected = algorithm_.prehash_function();
    if (EVP_MD_is_a(provider_.primitives().hash(expected), digest->c_str()) == 0) {
      throw Error(Reason::invalid_parameter, algorithm_.name() + " takes a digest by " +
                                                 hash_name(expected) + ", not " + *digest);
    }
  }
  if (const std::optional<int> flag = find_int(params, kDeterministic)) deterministic_ = *flag != 0;
  if (const std::optional<int> encoding = find_int(params, kMessageEncoding)) {
    if (*encoding != 0 && *encoding != 1)
      throw Error(Reason::invalid_parameter, "message-encoding must be 1, or 0 for raw");
    if (*encoding == 0) Request{.form = Request::Form::raw}.check(key());
    raw_ = *encoding == 0;
  }
  if (const std::optional<Bytes> signature = find_bytes(params, kSignature)) {
    expected_signature_.assign(signature->begin(), signature->end());
  }
}

void SignatureContext::get_params(OSSL_PARAM params[]) const {
  answer(params, OSSL_SIGNATURE_PARAM_ALGORITHM_ID, algorithm_identifier(algorithm_));
}

void SignatureContext::update(Bytes piece) { message_.value().add(piece); }

void SignatureContext::sign(Bytes rest, uint8_t* signature, size_t* size, size_t capacity) {
  const size_t needed = key().signature_bytes();
  if (signature != nullptr) {
    key().check_can_sign();
    if (capacity < needed) {
      throw Error(Reason::buffer_too_small, "the signature has " + std::to_string(needed) +
                                                " bytes, and the buffer " +
                                                std::to_string(capacity));
    }
    try {
      make_signature(rest, {signature, needed});
    } catch (const std::exception&) {
      wipe(signature, needed);
      signer_.reset();
      throw;
    }
  }
  *size = needed;
}

// A paused job's stack may never unwind, so by then it holds nothing that needs freeing.
void SignatureContext::make_signature(Bytes rest, std::span<uint8_t> signature) {
  Runtime& runtime = provider_.runtime();
  Task task;
  task.is_handshake = is_certificate_verify(rest);
  if (task.is_handshake)
    task.deadline = Clock::now() + std::chrono::milliseconds(runtime.settings().max_wait_ms);
  const bool needs_task = [&] {
    Workspace workspace(runtime);
    const Request asked = request(rest);
    signer_ = runtime.keyring().signer(key().borrowed());
    return signer_->begin(workspace, asked, signature, task);
  }();
  if (needs_task) {
    run_task(provider_, task);
    signer_->finish(task, signature);
  }
  signer_.reset();
}

bool SignatureContext::verify(Bytes rest, Bytes signature) {
  Task task;
  const bool needs_task = [&] {
    Workspace workspace(provider_.runtime());
    return Keyring::begin_verifying(workspace, key(), request(rest), signature, task);
  }();
  if (needs_task) run_task(provider_, task);
  // As with stock OpenSSL, a bad FIPS 205 signature leaves no error.
  if (task.status != Status::ok && algorithm_.tall())
    provider_.report(Error(Reason::bad_signature, task.reason));
  return task.status == Status::ok;
}

const Key& SignatureContext::key() const {
  if (!key_) throw Error(Reason::invalid_key, "no key is set");
  return *key_;
}

// With a raw message the context is ignored, as stock OpenSSL does.
Request SignatureContext::request(Bytes rest) {
  rejections_.check();
  if (form_ == Request::Form::digest && rest.size() != prehash_bytes(algorithm_.params())) {
    throw Error(Reason::invalid_parameter,
                algorithm_.name() + " signs a digest of " +
                    std::to_string(prehash_bytes(algorithm_.params())) +
                    " bytes; to give the message itself, use pkeyutl's -rawin");
  }
  Request asked{.form = raw_ ? Request::Form::raw : form_,
                .context = raw_ ? Bytes() : context_,
                .deterministic = deterministic_,
                .entropy = test_entropy_};
  message_.value().fill(asked, rest);
  return asked;
}

}  // namespace hashgrove::provider
