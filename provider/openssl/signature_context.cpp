#include "provider/openssl/signature_context.h"

#include <openssl/core_names.h>

#include "provider/openssl/async_wait.h"

namespace hashgrove::provider {
namespace {

constexpr size_t kBlockBytes = 1 << 20;

// RFC 8446, section 4.4.3.
bool is_certificate_verify(Bytes message) {
  const std::string_view text(reinterpret_cast<const char*>(message.data()), message.size());
  return text.size() <= 256 && text.find_first_not_of(' ') == 64 &&
         (text.substr(64).starts_with("TLS 1.3, server CertificateVerify") ||
          text.substr(64).starts_with("TLS 1.3, client CertificateVerify"));
}

}  // namespace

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
void SignatureContext::start(const Key* key, const OSSL_PARAM params[], bool takes_digest) {
  if (key != nullptr) {
    if (key->algorithm() != algorithm_) {
      throw Error(Reason::invalid_key,
                  "the key is for " + key->algorithm().name() + ", not " + algorithm_.name());
    }
    key_ = *key;
  }
  this->key();
  takes_digest_ = takes_digest;
  blocks_.clear();
  buffered_ = 0;
  lost_piece_ = false;
  prehash_.reset();
  rejections_.clear();
  set_params(params);
}

void SignatureContext::set_params(const OSSL_PARAM params[]) {
  rejections_.set(params, [&] { apply(params); });
}

void SignatureContext::apply(const OSSL_PARAM params[]) {
  const bool stateful = algorithm_.scheme() != Scheme::slh_dsa;
  if (const std::optional<Bytes> context = find_bytes(params, kContextString)) {
    check_context(context->size());
    if (stateful && !context->empty())
      throw Error(Reason::invalid_parameter, algorithm_.name() + " takes no context-string");
    context_.assign(context->begin(), context->end());
  }
  if (const std::optional<Bytes> entropy = find_bytes(params, kTestEntropy)) {
    if (stateful)
      throw Error(Reason::invalid_parameter, algorithm_.name() + " takes no test-entropy");
    if (key().reference() != nullptr && !provider_.settings().service.empty())
      throw Error(Reason::invalid_parameter, "the service takes no test-entropy for a held key");
    if (entropy->size() != key().n()) {
      throw Error(Reason::invalid_parameter,
                  "test-entropy must have " + std::to_string(key().n()) + " bytes");
    }
    test_entropy_.assign(entropy->begin(), entropy->end());
  }
  // It says what made the digest that is the input. With a message as the input it has no part.
  const std::optional<std::string> digest = find_text(params, OSSL_SIGNATURE_PARAM_DIGEST);
  if (digest && takes_digest_) {
    const HashId expected = algorithm_.prehash_function();
    if (EVP_MD_is_a(provider_.primitives().hash(expected), digest->c_str()) == 0) {
      throw Error(Reason::invalid_parameter, algorithm_.name() + " takes a digest by " +
                                                 hash_name(expected) + ", not " + *digest);
    }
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
  // A message that was cut short must not be signed, so a failure here is final.
  const bool lost_before = std::exchange(lost_piece_, true);
  if (algorithm_.prehash()) {
    prehash().add(piece);
  } else {
    keep(piece);
  }
  lost_piece_ = lost_before;
}

void SignatureContext::keep(Bytes piece) {
  if (piece.size() > kMaxBufferedBytes - buffered_) {
    throw Error(
        Reason::message_too_long,
        algorithm_.name() + " buffers at most 4 GiB; use `hashgrove sign` or a pre-hash algorithm");
  }
  if (blocks_.empty() || blocks_.back().use_count() > 1 || blocks_.back()->size() >= kBlockBytes) {
    blocks_.push_back(std::make_shared<Block>());
    if (buffered_ >= kBlockBytes) blocks_.back()->reserve(kBlockBytes + piece.size());
  }
  blocks_.back()->insert(blocks_.back()->end(), piece.begin(), piece.end());
  buffered_ += piece.size();
}

void SignatureContext::sign(Bytes rest, uint8_t* signature, size_t* size, size_t capacity) {
  const size_t needed = key().signature_bytes();
  if (signature != nullptr) {
    if (!key().can_sign()) key().private_key();
    if (capacity < needed) {
      throw Error(Reason::buffer_too_small, "the signature has " + std::to_string(needed) +
                                                " bytes, and the buffer " +
                                                std::to_string(capacity));
    }
    try {
      make_signature(rest, {signature, needed});
    } catch (const std::exception&) {
      wipe(signature, needed);
      throw;
    }
  }
  *size = needed;
}

// A paused job's stack may never unwind, so by then it holds little that needs freeing.
void SignatureContext::make_signature(Bytes rest, std::span<uint8_t> signature) {
  Runtime& runtime = provider_.runtime();
  Task task;
  HeldTicket ticket;
  {
    Wiped<std::array<uint8_t, kMaxN>> fresh{};
    const uint8_t* entropy = test_entropy_.empty() ? nullptr : test_entropy_.data();
    if (entropy == nullptr && !deterministic_ && algorithm_.scheme() == Scheme::slh_dsa) {
      runtime.primitives().random({fresh.data(), key().n()});
      entropy = fresh.data();
    }
    JobPreparer preparer = runtime.preparer();
    const Message whole = message(rest);
    if (const KeyReference* reference = key().reference()) {
      ticket = runtime.holder().prepare(task, preparer, *reference, {whole, entropy, signature});
      if (!ticket.needs_task()) return;
    } else {
      preparer.sign(task, algorithm_.params(), key().private_key().data(), entropy, whole,
                    signature.data());
    }
  }
  task.is_handshake = is_certificate_verify(rest);
  run_task(provider_, task);
  ticket.task_ended(task);
}

bool SignatureContext::verify(Bytes rest, Bytes signature) {
  Runtime& runtime = provider_.runtime();
  const Bytes public_key = key().public_key();
  if (algorithm_.tall()) {
    const char* problem = tall_signature_problem(runtime, algorithm_.tall_set(public_key),
                                                 public_key, message(rest), signature);
    if (problem != nullptr) provider_.report(Error(Reason::bad_signature, problem));
    return problem == nullptr;
  }
  if (signature.size() != key().signature_bytes()) return false;
  Task task;
  runtime.preparer().verify(task, algorithm_.params(), public_key.data(), message(rest),
                            signature.data());
  run_task(provider_, task);
  return task.status == Status::ok;
}

const Key& SignatureContext::key() const {
  if (!key_) throw Error(Reason::invalid_key, "no key is set");
  return *key_;
}

Message SignatureContext::message(Bytes rest) {
  rejections_.check();
  if (lost_piece_) throw Error(Reason::message_too_long, "a piece of it was not taken");
  if (takes_digest_) return Message::prehashed(algorithm_, context_, rest);
  if (algorithm_.prehash()) {
    Digest digest = prehash();
    return Message::prehashed(algorithm_, context_, digest.add(rest));
  }
  Message message = raw_ || algorithm_.scheme() != Scheme::slh_dsa ? Message::raw(rest)
                                                                   : Message::pure(context_, rest);
  if (blocks_.empty()) return message;
  message.read_from(Message::Source::stable, [this, rest](const Message::Sink& sink) {
    for (const auto& block : blocks_) sink(*block);
    sink(rest);
  });
  return message;
}

Digest& SignatureContext::prehash() {
  if (!prehash_)
    prehash_.emplace(Digest(provider_.primitives()).start(algorithm_.prehash_function()));
  return *prehash_;
}

}  // namespace hashgrove::provider
