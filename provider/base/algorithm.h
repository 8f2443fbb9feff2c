// The algorithms by name and identifier: FIPS 205's 12 pure ones, RFC 9909's 12 pre-hash ones, and
// the tall ones, which are the six of SP 800-230, XMSS, XMSS^MT and HSS.
#pragma once

#include <array>
#include <string>

#include "cpu/tall/sets.h"

namespace hashgrove {

enum class HashId : uint8_t { sha256, sha512, shake128, shake256 };

struct Algorithm {
  static constexpr size_t kFips205Count = 2 * kSetCount;
  static constexpr size_t kXmss = kFips205Count + std::size(kDraftSets);
  static constexpr size_t kXmssMt = kXmss + 1;
  static constexpr size_t kHss = kXmss + 2;
  static constexpr size_t kCount = kHss + 1;

  size_t index;  // in the order above, and within it that of kSets or kDraftSets

  static Algorithm of(const TallSet& set);

  bool tall() const { return index >= kFips205Count; }
  bool prehash() const { return index >= kSetCount && !tall(); }
  Scheme scheme() const;

  // These three are not for a tall algorithm.
  const Params& params() const { return kSets[index % kSetCount]; }
  HashId prehash_function() const;
  std::string tls_name() const;  // slhdsa_sha2_128s

  // The set of a tall algorithm's public key. Throws if the key is malformed.
  TallSet tall_set(std::span<const uint8_t> public_key) const;
  // For any algorithm. Throws if the key has a wrong length or an unknown type.
  void check_public_key(std::span<const uint8_t> public_key) const;

  std::string name() const;       // SLH-DSA-SHA2-128s
  std::string asn1_name() const;  // id-slh-dsa-sha2-128s
  std::string dotted_oid() const;
  std::span<const uint8_t> oid() const;  // the contents of its DER encoding

  // XMSS and XMSS^MT had other identifiers before RFC 9802, which Botan and Bouncy Castle write.
  struct OlderOid {
    const char* name;
    const char* dotted;
    std::array<uint8_t, 9> der;
  };
  const OlderOid* older_oid() const;  // null for the others

  bool operator==(const Algorithm&) const = default;
};

// Takes either name in any case, or the dotted identifier.
std::optional<Algorithm> find_algorithm(std::string_view name);
std::optional<Algorithm> algorithm_with_oid(std::span<const uint8_t> oid);

const char* hash_name(HashId hash);

// Takes a FIPS 205 set's full name, short name or TLS name, in any case. Null if there is none.
const Params* find_set(std::string_view name);

std::string lowercase(std::string_view text);

}  // namespace hashgrove
