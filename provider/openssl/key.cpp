#include "provider/openssl/key.h"

#include <algorithm>

#include "provider/openssl/async_wait.h"

namespace hashgrove::provider {

static_assert(kMaxTallPublicKeyBytes >= 2 * kMaxN);

Bytes Key::public_key() const {
  if (!has_public()) throw Error(Reason::invalid_key, "the key is empty");
  return {public_, public_size_};
}

Bytes Key::private_key() const {
  if (reference_) throw Error(Reason::not_a_private_key, "a held key never leaves its key store");
  if (!secret_) throw Error(Reason::not_a_private_key, "the key has only its public half");
  return *secret_;
}

uint32_t Key::n() const {
  return algorithm_.tall() ? algorithm_.tall_set(public_key()).n : algorithm_.params().n;
}

size_t Key::signature_bytes() const {
  return algorithm_.tall() ? algorithm_.tall_set(public_key()).signature_bytes()
                           : algorithm_.params().signature_bytes();
}

void Key::set_public(Bytes key) {
  algorithm_.check_public_key(key);
  drop_private();
  std::ranges::copy(key, public_);
  public_size_ = key.size();
}

void Key::set_private(Bytes key) {
  auto secret = std::make_shared<SecureBytes>(key.begin(), key.end());
  if (has_public() && key.size() == public_size_)
    secret->insert(secret->end(), public_, public_ + public_size_);
  if (!algorithm_.tall() && secret->size() != algorithm_.params().private_key_bytes()) {
    throw Error(Reason::invalid_key, "priv must have " +
                                         std::to_string(algorithm_.params().private_key_bytes()) +
                                         " bytes, not " + std::to_string(key.size()));
  }
  check_private_key(algorithm_, *secret);
  const Bytes public_half = Bytes(*secret).last(secret->size() / 2);
  if (has_public() && !std::ranges::equal(public_half, public_key()))
    throw Error(Reason::invalid_key, "the public key differs from the one in the private key");
  set_public(public_half);
  secret_ = std::move(secret);
}

void Key::set_held(const KeyReference& reference) {
  set_public(reference.public_key());
  reference_ = std::make_shared<const KeyReference>(reference);
}

void Key::drop_private() {
  secret_.reset();
  reference_.reset();
}

void Key::generate(Bytes seed) {
  const Params& params = algorithm_.params();
  Task task;
  JobPreparer::keygen(task, params, seed.data());
  run_task(*provider_, task);
  Wiped<std::array<uint8_t, 4 * kMaxN>> key{};
  std::copy_n(task.input.pk_root, params.n, std::ranges::copy(seed, key.begin()).out);
  set_private(Bytes(key).first(params.private_key_bytes()));
}

void Key::check_pair() const {
  if (reference_) {
    Runtime& runtime = provider_->runtime();
    if (runtime.settings().service.empty()) runtime.holder().keys().find(reference_->id());
    return;
  }
  const Params& params = algorithm_.params();
  Task task;
  JobPreparer::keygen(task, params, private_key().data());
  run_task(*provider_, task);
  if (!std::ranges::equal(Bytes(task.input.pk_root, params.n), public_key().last(params.n))) {
    throw Error(Reason::key_mismatch);
  }
}

}  // namespace hashgrove::provider
