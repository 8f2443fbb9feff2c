#include "provider/base/algorithm.h"

#include <algorithm>

namespace hashgrove {
namespace {

uint8_t last_arc(const Algorithm& algorithm) {
  return static_cast<uint8_t>((algorithm.prehash() ? 35 : 20) + algorithm.index % kSetCount);
}

}  // namespace

HashId Algorithm::prehash_function() const {
  if (params().family == Family::sha2) return params().n == 16 ? HashId::sha256 : HashId::sha512;
  return params().n == 16 ? HashId::shake128 : HashId::shake256;
}

std::string Algorithm::name() const {
  const std::string pure = params().name;
  return prehash() ? pure + "-WITH-" + hash_name(prehash_function()) : pure;
}

std::string Algorithm::asn1_name() const {
  return (prehash() ? "id-hash-" : "id-") + lowercase(name());
}

std::string Algorithm::tls_name() const {
  std::string name = "slhdsa_" + lowercase(short_name(params()));
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
}

std::string Algorithm::dotted_oid() const {
  return "2.16.840.1.101.3.4.3." + std::to_string(last_arc(*this));
}

Algorithm::Oid Algorithm::oid() const {
  return {0x60, 0x86, 0x48, 0x01, 0x65, 0x03, 0x04, 0x03, last_arc(*this)};
}

const char* hash_name(HashId hash) {
  constexpr const char* kNames[] = {"SHA256", "SHA512", "SHAKE128", "SHAKE256"};
  return kNames[static_cast<size_t>(hash)];
}

const Params* find_set(std::string_view name) {
  const std::string wanted = lowercase(name);
  for (size_t i = 0; i < kSetCount; ++i) {
    if (wanted == lowercase(kSets[i].name) || wanted == lowercase(short_name(kSets[i])) ||
        wanted == Algorithm{i}.tls_name()) {
      return &kSets[i];
    }
  }
  return nullptr;
}

// Not by the locale, which is the host's.
std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

}  // namespace hashgrove
