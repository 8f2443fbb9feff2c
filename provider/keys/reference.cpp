#include "provider/keys/reference.h"

#include <openssl/pem.h>

#include <algorithm>

#include "provider/base/error.h"

namespace hashgrove {
namespace {

constexpr std::string_view kMarker = "hashgrove reference";
constexpr uint8_t kReferenceVersion = 1;

std::optional<TallSet> tall_set_of(Algorithm algorithm, Bytes public_key) {
  algorithm.check_public_key(public_key);
  if (!algorithm.tall()) return std::nullopt;
  const TallSet set = algorithm.tall_set(public_key);
  if (!set.can_sign())
    throw Error(Reason::invalid_key, "a key with several levels of trees is only for verifying");
  return set;
}

}  // namespace

KeyReference::KeyReference(Algorithm algorithm, Bytes public_key)
    : algorithm_(algorithm),
      tall_set_(tall_set_of(algorithm, public_key)),
      public_key_size_(public_key.size()),
      id_(sha256({bytes_of(algorithm.name() + '\0'), public_key})) {
  std::ranges::copy(public_key, public_key_.begin());
}

size_t KeyReference::signature_bytes() const {
  return tall_set_ ? tall_set_->signature_bytes() : algorithm_.params().signature_bytes();
}

std::vector<uint8_t> KeyReference::to_private_key_octets() const {
  std::vector<uint8_t> octets(kMarker.size() + 1 + public_key_size_, kReferenceVersion);
  std::ranges::copy(kMarker, octets.begin());
  std::ranges::copy(public_key(), octets.begin() + kMarker.size() + 1);
  return octets;
}

std::optional<KeyReference> KeyReference::from_private_key_octets(Algorithm algorithm,
                                                                  Bytes octets) {
  if (octets.size() <= kMarker.size() ||
      CRYPTO_memcmp(octets.data(), kMarker.data(), kMarker.size()) != 0) {
    return std::nullopt;
  }
  if (const uint8_t version = octets[kMarker.size()]; version != kReferenceVersion) {
    throw Error(Reason::invalid_key, "the reference is of version " + std::to_string(version) +
                                         ", and this release reads version 1");
  }
  return KeyReference(algorithm, octets.subspan(kMarker.size() + 1));
}

std::vector<uint8_t> KeyReference::to_der() const {
  constexpr const char* kAction = "encoding a reference";
  const std::vector<uint8_t> octets = to_private_key_octets();
  const Owned<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free> info(
      require(PKCS8_PRIV_KEY_INFO_new(), kAction));
  Owned<ASN1_OBJECT, ASN1_OBJECT_free> object(
      require(OBJ_txt2obj(algorithm_.dotted_oid().c_str(), 1), kAction));
  Owned<uint8_t, free_bytes> copy(
      static_cast<uint8_t*>(require(OPENSSL_memdup(octets.data(), octets.size()), kAction)));
  require(PKCS8_pkey_set0(info.get(), object.get(), 0, V_ASN1_UNDEF, nullptr, copy.get(),
                          static_cast<int>(octets.size())),
          kAction);
  std::ignore = object.release();
  std::ignore = copy.release();
  uint8_t* der = nullptr;
  const int size = i2d_PKCS8_PRIV_KEY_INFO(info.get(), &der);
  copy.reset(require(der, kAction));
  return {der, der + size};
}

std::string KeyReference::pem_comment() const {
  return "Hashgrove reference to the held key " + short_id(id_) + " (" + set_name() +
         "). It has no secret.\n";
}

std::string KeyReference::to_pem() const {
  const std::vector<uint8_t> der = to_der();
  const Owned<BIO, BIO_free> out(require(BIO_new(BIO_s_mem()), "encoding a reference"));
  require(
      PEM_write_bio(out.get(), PEM_STRING_PKCS8INF, "", der.data(), static_cast<long>(der.size())),
      "encoding a reference");
  char* text = nullptr;
  const long size = BIO_get_mem_data(out.get(), &text);
  return pem_comment().append(text, size);
}

KeyKind KeyKind::named(std::string_view name) {
  if (const std::optional<TallSet> set = find_tall_set(name)) return of(*set);
  for (const char* prefix : {"", "SLH-DSA-"}) {
    const std::optional<Algorithm> algorithm = find_algorithm(prefix + std::string(name));
    if (algorithm && !algorithm->tall()) return {*algorithm, std::nullopt};
    if (algorithm && algorithm->scheme() == Scheme::slh_dsa) return named(algorithm->name());
  }
  throw Error(
      Reason::invalid_parameter,
      "no key can be made of '" + std::string(name) +
          "'; names are like SLH-DSA-SHA2-128f, SLH-DSA-SHA2-128s-WITH-SHA256, "
          "SLH-DSA-SHA2-128-24, XMSS-SHA2_20_256 or LMS_SHA256_M24_H20/LMOTS_SHA256_N24_W4");
}

size_t KeyKind::seed_bytes() const {
  return tall_set ? tall_set->seed_bytes() : algorithm.params().seed_bytes();
}

}  // namespace hashgrove
