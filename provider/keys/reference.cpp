#include "provider/keys/reference.h"

#include <openssl/pem.h>

#include <algorithm>

#include "provider/base/error.h"

namespace hashgrove {
namespace {

constexpr std::string_view kMarker = "hashgrove reference";
constexpr uint8_t kVersion = 1;

std::optional<TallSet> tall_set_of(Algorithm algorithm, Bytes public_key) {
  const std::string name = algorithm.name();
  if (name != "XMSS" && name != "HSS" && name != "XMSSMT") return find_tall_set(name);
  const Scheme scheme = name == "HSS"    ? Scheme::hss
                        : name == "XMSS" ? Scheme::xmss
                                         : Scheme::xmss_mt;
  const KeySet found = set_of_public_key(scheme, public_key);
  if (!found.set) throw Error(Reason::invalid_key, found.problem);
  if (!found.set->can_sign())
    throw Error(Reason::invalid_key, "a key with several levels of trees is only for verifying");
  return found.set;
}

void free_bytes(uint8_t* bytes) { OPENSSL_free(bytes); }

}  // namespace

KeyReference::KeyReference(Algorithm algorithm, Bytes public_key)
    : algorithm_(algorithm),
      tall_set_(tall_set_of(algorithm, public_key)),
      public_key_size_(tall_set_ ? tall_set_->public_key_bytes()
                                 : algorithm.params().public_key_bytes()),
      id_(sha256({bytes_of(algorithm.name() + '\0'), public_key})) {
  if (public_key.size() != public_key_size_) {
    throw Error(Reason::invalid_key, "the public key of " + set_name() + " has " +
                                         std::to_string(public_key_size_) + " bytes, not " +
                                         std::to_string(public_key.size()));
  }
  std::ranges::copy(public_key, public_key_.begin());
}

size_t KeyReference::signature_bytes() const {
  return tall_set_ ? tall_set_->signature_bytes() : algorithm_.params().signature_bytes();
}

std::vector<uint8_t> KeyReference::to_private_key_octets() const {
  std::vector<uint8_t> octets(kMarker.size() + 1 + public_key_size_, kVersion);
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
  if (const uint8_t version = octets[kMarker.size()]; version != kVersion) {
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
  const std::string wanted = lowercase(name);
  for (size_t index = 0; index < 2 * kSetCount; ++index) {
    const std::string known = lowercase(Algorithm{index}.name());
    if (known == wanted || known == "slh-dsa-" + wanted) return {{index}, std::nullopt};
  }
  throw Error(
      Reason::invalid_parameter,
      "no key can be made of '" + std::string(name) +
          "'; names are like SLH-DSA-SHA2-128f, SLH-DSA-SHA2-128s-WITH-SHA256, "
          "SLH-DSA-SHA2-128-24, XMSS-SHA2_20_256 or LMS_SHA256_M24_H20/LMOTS_SHA256_N24_W4");
}

KeyKind KeyKind::of(const TallSet& set) {
  const std::string name = !set.stateful()             ? set.name()
                           : set.scheme == Scheme::hss ? "HSS"
                                                       : "XMSS";
  return {algorithm_named(name).value(), set};
}

size_t KeyKind::seed_bytes() const {
  return tall_set ? tall_set->seed_bytes() : algorithm.params().seed_bytes();
}

std::optional<Algorithm> algorithm_named(std::string_view name) {
  for (size_t index = 0; index < Algorithm::kCount; ++index) {
    if (Algorithm{index}.name() == name) return Algorithm{index};
  }
  return std::nullopt;
}

}  // namespace hashgrove
