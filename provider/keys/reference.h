// A reference stands for a held key wherever a private key's file would.
//
// It is PKCS#8 under the key's own algorithm, so the decoders of private keys read it and it needs
// none of its own. In place of the private key it has a marker, a version and the public key, which
// never come to a private key's length.
#pragma once

#include <vector>

#include "cpu/tall/sets.h"
#include "provider/base/algorithm.h"
#include "provider/keys/key_id.h"

namespace hashgrove {

class KeyReference {
 public:
  // Throws unless this is a public key of the algorithm, and of a set that can sign.
  KeyReference(Algorithm algorithm, Bytes public_key);

  Algorithm algorithm() const { return algorithm_; }
  Bytes public_key() const { return Bytes(public_key_).first(public_key_size_); }
  const KeyId& id() const { return id_; }
  // Empty for a FIPS 205 key.
  const std::optional<TallSet>& tall_set() const { return tall_set_; }
  // As `hashgrove key new --algorithm` takes it.
  std::string set_name() const { return tall_set_ ? tall_set_->name() : algorithm_.name(); }
  size_t signature_bytes() const;

  // The contents of PKCS#8's privateKey. Reading gives nothing if they lack the marker, and throws
  // if they have it and are malformed or of a later version.
  std::vector<uint8_t> to_private_key_octets() const;
  static std::optional<KeyReference> from_private_key_octets(Algorithm algorithm, Bytes octets);

  // The line before its PEM block that says what it is.
  std::string pem_comment() const;

 private:
  Algorithm algorithm_;
  std::optional<TallSet> tall_set_;
  std::array<uint8_t, kMaxTallPublicKeyBytes> public_key_{};
  size_t public_key_size_;
  KeyId id_;
};

// A name that `hashgrove key new --algorithm` takes, in any case.
struct KeyKind {
  Algorithm algorithm;
  std::optional<TallSet> tall_set;

  static std::vector<KeyKind> all();
  // Throws if there is none.
  static KeyKind named(std::string_view name);
  static KeyKind of(const TallSet& set) { return {Algorithm::of(set), set}; }
  std::string name() const { return tall_set ? tall_set->name() : algorithm.name(); }
  size_t seed_bytes() const;
};

}  // namespace hashgrove
