#include "provider/openssl/signature_context.h"

#include <openssl/core_names.h>

#include "provider/openssl/async_wait.h"
#include "provider/openssl/key_format.h"
#include "provider/openssl/parameters.h"

namespace hashgrove::provider {
namespace {

constexpr size_t kBlockBytes = 1 << 20;

}  // namespace

void SignatureContext::start(const Key* key, const OSSL_PARAM params[], bool takes_digest) {
  provider_.runtime();
  if (key != nullptr) {
    if (key->algorithm() != algorithm_) {
      throw Error(Reason::invalid_key,
                  "the key is for " + key->algorithm().name() + ", not " + algorithm_.name());
    }
    key_ = std::unique_ptr<const Key>(new Key(*key));
  }
  this->key();
  takes_digest_ = takes_digest;
  blocks_.clear();
  buffered_ = 0;
  prehash_.reset();
  set_params(params);
}

void SignatureContext::set_params(const OSSL_PARAM params[]) {
  if (const std::optional<Bytes> context = find_bytes(params, kContextString)) {
    check_context(context->size());
    context_.assign(context->begin(), context->end());
  }
  if (const std::optional<Bytes> entropy = find_bytes(params, kTestEntropy)) {
    if (entropy->size() != algorithm_.params().n) {
      throw Error(Reason::invalid_parameter,
                  "test-entropy must have " + std::to_string(algorithm_.params().n) + " bytes");
    }
    test_entropy_.assign(entropy->begin(), entropy->end());
  }
  if (const std::optional<int> flag = find_int(params, kDeterministic)) deterministic_ = *flag != 0;
  if (const std::optional<int> encoding = find_int(params, kMessageEncoding)) {
    if (*encoding != 1 && (*encoding != 0 || algorithm_.prehash())) {
      throw Error(Reason::invalid_parameter,
                  "message-encoding must be 1, or 0 (raw) with a pure key");
    }
    raw_ = *encoding == 0;
  }
  if (const std::optional<Bytes> signature = find_bytes(params, kSignature)) {
    expected_signature_.assign(signature->begin(), signature->end());
  }
}

void SignatureContext::get_params(OSSL_PARAM params[]) const {
  answer(params, OSSL_SIGNATURE_PARAM_ALGORITHM_ID, algorithm_identifier(algorithm_));
}

void SignatureContext::update(Bytes piece) {
  if (algorithm_.prehash()) {
    prehash().add(piece);
    return;
  }
  // A message that was cut short must not be signed, so a failure here is final.
  const size_t before = std::exchange(buffered_, SIZE_MAX);
  if (before > kMaxBufferedBytes || piece.size() > kMaxBufferedBytes - before) {
    throw Error(Reason::message_too_long,
                "pure SLH-DSA buffers at most 4 GiB; use `hashgrove sign` or a pre-hash algorithm");
  }
  if (blocks_.empty() || blocks_.back().use_count() > 1 || blocks_.back()->size() >= kBlockBytes) {
    blocks_.push_back(std::make_shared<Block>());
    if (before >= kBlockBytes) blocks_.back()->reserve(kBlockBytes + piece.size());
  }
  blocks_.back()->insert(blocks_.back()->end(), piece.begin(), piece.end());
  buffered_ = before + piece.size();
}

void SignatureContext::sign(std::optional<Bytes> whole, uint8_t* signature, size_t* size,
                            size_t capacity) {
  const Params& params = algorithm_.params();
  const size_t needed = params.signature_bytes();
  if (signature == nullptr) {
    *size = needed;
    return;
  }
  const Bytes private_key = key().private_key();
  if (capacity < needed) {
    throw Error(Reason::buffer_too_small, "the signature has " + std::to_string(needed) +
                                              " bytes, and the buffer " + std::to_string(capacity));
  }
  Runtime& runtime = provider_.runtime();
  Task task;
  uint8_t fresh[kMaxN];
  const uint8_t* entropy = test_entropy_.empty() ? nullptr : test_entropy_.data();
  if (entropy == nullptr && !deterministic_) {
    runtime.primitives().random({fresh, params.n});
    entropy = fresh;
  }
  runtime.preparer().sign(task, params, private_key.data(), entropy, message(whole), signature);
  wipe(fresh, sizeof fresh);
  try {
    run_task(provider_, task);
  } catch (const std::exception&) {
    wipe(signature, needed);
    throw;
  }
  *size = needed;
}

bool SignatureContext::verify(std::optional<Bytes> whole, Bytes signature) {
  const Params& params = algorithm_.params();
  const Bytes public_key = key().public_key();
  if (signature.size() != params.signature_bytes()) return false;
  Task task;
  provider_.runtime().preparer().verify(task, params, public_key.data(), message(whole),
                                        signature.data());
  run_task(provider_, task);
  return task.status == Status::ok;
}

const Key& SignatureContext::key() const {
  if (!key_) throw Error(Reason::invalid_key, "no key is set");
  return *key_;
}

Message SignatureContext::message(std::optional<Bytes> whole) {
  if (algorithm_.prehash()) {
    if (whole && takes_digest_) return Message::prehashed(algorithm_, context_, *whole);
    Digest digest = prehash();
    return Message::prehashed(
        algorithm_, context_,
        whole ? digest.start(algorithm_.prehash_function()).add(*whole) : digest);
  }
  Message message = raw_ ? Message::raw(whole.value_or(Bytes()))
                         : Message::pure(context_, whole.value_or(Bytes()));
  if (whole) return message;
  if (buffered_ > kMaxBufferedBytes)
    throw Error(Reason::message_too_long, "part of it could not be buffered");
  message.read_from(Message::Source::stable, [this](const Message::Sink& sink) {
    for (const auto& block : blocks_) sink(*block);
  });
  return message;
}

Digest& SignatureContext::prehash() {
  if (!prehash_)
    prehash_.emplace(Digest(provider_.runtime().primitives()).start(algorithm_.prehash_function()));
  return *prehash_;
}

}  // namespace hashgrove::provider
