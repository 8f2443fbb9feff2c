#include "provider/keys/reference.h"

#include <openssl/crypto.h>

#include <algorithm>

#include "provider/base/error.h"
#include "provider/base/nearest.h"

namespace hashgrove {
namespace {

constexpr std::string_view kMarker = "hashgrove reference";
constexpr uint8_t kReferenceVersion = 1;

std::optional<TallSet> tall_set_of(Algorithm algorithm, Bytes public_key) {
  algorithm.check_public_key(public_key);
  if (!algorithm.tall()) return std::nullopt;
  const TallSet set = algorithm.tall_set(public_key);
  if (!set.can_sign())
    throw Error(Reason::invalid_key,
                set.is_approved()
                    ? "a key with several levels of trees is only for verifying"
                    : set.name() + " is not in SP 800-208, and is only for verifying");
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

std::string KeyReference::pem_comment() const {
  return "Hashgrove reference to the held key " + short_id(id_) + " (" + set_name() +
         "). It has no secret.\n";
}

std::vector<KeyKind> KeyKind::all() {
  std::vector<KeyKind> known;
  known.reserve(Algorithm::kFips205Count);
  for (size_t index = 0; index < Algorithm::kFips205Count; ++index) known.push_back({{index}, {}});
  for (const TallSet& set : tall_sets()) known.push_back(of(set));
  return known;
}

KeyKind KeyKind::named(std::string_view name) {
  if (const std::optional<TallSet> set = find_tall_set(name)) return of(*set);
  for (const char* prefix : {"", "SLH-DSA-"}) {
    const std::optional<Algorithm> algorithm = find_algorithm(prefix + std::string(name));
    if (algorithm && !algorithm->tall()) return {*algorithm, std::nullopt};
    if (algorithm && algorithm->scheme() == Scheme::slh_dsa) return named(algorithm->name());
  }
  std::vector<std::string> names;
  for (const KeyKind& kind : all()) names.push_back(kind.name());
  const std::string prefix = lowercase(name).starts_with("sha") ? "SLH-DSA-" : "";
  throw Error(Reason::invalid_parameter, "no key can be made of '" + std::string(name) +
                                             "', which `hashgrove algorithms` does not list" +
                                             did_you_mean(prefix + std::string(name), names));
}

size_t KeyKind::seed_bytes() const {
  return tall_set ? tall_set->seed_bytes() : algorithm.params().seed_bytes();
}

}  // namespace hashgrove
