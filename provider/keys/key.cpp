#include "provider/keys/key.h"

#include <algorithm>

#include "cpu/stateful/stateful.h"
#include "provider/base/error.h"

namespace hashgrove {

static_assert(kMaxTallPublicKeyBytes >= 2 * kMaxN);

void check_private_key(Algorithm algorithm, Bytes private_key) {
  if (algorithm.tall()) {
    throw Error(Reason::invalid_key,
                "a private key of " + algorithm.name() +
                    " has no raw form, since a key store must count its signatures; `hashgrove key "
                    "import` takes other programs' keys");
  }
  if (const size_t size = algorithm.params().private_key_bytes(); private_key.size() != size) {
    throw Error(Reason::invalid_key, "the private key of " + algorithm.name() + " has " +
                                         std::to_string(private_key.size()) + " bytes, not " +
                                         std::to_string(size));
  }
}

Key Key::of_public(Algorithm algorithm, Bytes public_key) {
  algorithm.check_public_key(public_key);
  Key key(algorithm);
  std::copy_n(public_key.data(), public_key.size(), key.public_key_.data());
  key.public_key_size_ = public_key.size();
  return key;
}

Key Key::borrowing(Algorithm algorithm, Bytes private_key) {
  check_private_key(algorithm, private_key);
  Key key = of_public(algorithm, private_key.last(private_key.size() / 2));
  key.secret_ = {std::shared_ptr<void>(), private_key.data()};
  return key;
}

Key Key::of_private(Algorithm algorithm, Bytes private_key) {
  Key key = borrowing(algorithm, private_key);
  const auto copy = std::make_shared<const SecureBytes>(private_key.begin(), private_key.end());
  key.secret_ = {copy, copy->data()};
  return key;
}

Key Key::of_reference(const KeyReference& reference) {
  return of_reference(std::make_shared<const KeyReference>(reference));
}

Key Key::of_reference(std::shared_ptr<const KeyReference> reference) {
  Key key = of_public(reference->algorithm(), reference->public_key());
  key.reference_ = std::move(reference);
  return key;
}

Key Key::of_tall_secret(TallSecret secret, std::shared_ptr<NewSecret> if_new) {
  Key key = of_public(secret.reference.algorithm(), secret.reference.public_key());
  key.tall_secret_ = std::make_shared<const TallSecret>(std::move(secret));
  key.new_secret_ = std::move(if_new);
  return key;
}

Key Key::borrowed() const {
  const auto view = []<class Part>(const std::shared_ptr<Part>& part) {
    return std::shared_ptr<Part>(std::shared_ptr<void>(), part.get());
  };
  Key key(algorithm_);
  key.public_key_ = public_key_;
  key.public_key_size_ = public_key_size_;
  key.secret_ = view(secret_);
  key.tall_secret_ = view(tall_secret_);
  key.new_secret_ = view(new_secret_);
  key.reference_ = view(reference_);
  return key;
}

std::string Key::set_name() const {
  return algorithm_.tall() ? algorithm_.tall_set(public_key()).name() : algorithm_.name();
}

uint32_t Key::n() const {
  return algorithm_.tall() ? algorithm_.tall_set(public_key()).n : algorithm_.params().n;
}

size_t Key::signature_bytes() const {
  return algorithm_.tall() ? algorithm_.tall_set(public_key()).signature_bytes()
                           : algorithm_.params().signature_bytes();
}

std::optional<uint64_t> Key::index_of(Bytes signature) const {
  const Scheme scheme = algorithm_.scheme();
  if (scheme == Scheme::slh_dsa) return std::nullopt;
  return (scheme == Scheme::hss ? tall::hss_index : tall::xmss_index)(
      algorithm_.tall_set(public_key()), public_key(), signature);
}

void Key::check_can_sign() const {
  if (!can_sign()) throw Error(Reason::not_a_private_key, "the key has only its public half");
}

Bytes Key::private_key() const {
  check_can_sign();
  if (is_held()) throw Error(Reason::not_a_private_key, "a held key never leaves its key store");
  if (tall_secret_) throw Error(Reason::not_a_private_key, "a tall key has no raw form");
  return {secret_.get(), 2 * public_key_size_};
}

}  // namespace hashgrove
