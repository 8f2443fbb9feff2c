// The 12 pure algorithms of FIPS 205 and the 12 pre-hash algorithms of RFC 9909.
#pragma once

#include <array>
#include <string>

#include "cpu/core/spec/params.h"

namespace hashgrove {

enum class HashId : uint8_t { sha256, sha512, shake128, shake256 };

struct Algorithm {
  static constexpr size_t kCount = 2 * kSetCount;
  using Oid = std::array<uint8_t, 9>;  // the contents of its DER encoding

  size_t index;  // the pure ones first, each half in the order of kSets

  const Params& params() const { return kSets[index % kSetCount]; }
  bool prehash() const { return index >= kSetCount; }
  HashId prehash_function() const;

  std::string name() const;       // SLH-DSA-SHA2-128s
  std::string asn1_name() const;  // id-slh-dsa-sha2-128s
  std::string tls_name() const;   // slhdsa_sha2_128s
  std::string dotted_oid() const;
  Oid oid() const;

  bool operator==(const Algorithm&) const = default;
};

const char* hash_name(HashId hash);

// Takes a set's full name, short name or TLS name, in any case. Null if there is none.
const Params* find_set(std::string_view name);

std::string lowercase(std::string_view text);

}  // namespace hashgrove
