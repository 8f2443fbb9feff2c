#include "provider/base/algorithm.h"

#include <algorithm>

#include "provider/base/error.h"

namespace hashgrove {
namespace {

// An arc, as DER's contents and as text.
struct Arc {
  std::span<const uint8_t> der;
  const char* dotted;
};

constexpr uint8_t kNistArc[] = {0x60, 0x86, 0x48, 0x01, 0x65, 0x03, 0x04, 0x03};
constexpr uint8_t kPkixArc[] = {0x2b, 0x06, 0x01, 0x05, 0x05, 0x07, 0x06};
constexpr uint8_t kSmimeArc[] = {0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 0x01, 0x09, 0x10, 0x03};
// SP 800-230 has no identifiers yet, so its provisional ones lie under the project's UUID,
// f506fe2c-8dd3-4db5-9f4f-f8d2f336b4b8.
constexpr uint8_t kDraftArc[] = {0x69, 0x83, 0xea, 0x86, 0xff, 0x8b, 0x91, 0xdd, 0x9a, 0xb6, 0xeb,
                                 0x9f, 0xa7, 0xfe, 0x9a, 0xaf, 0x99, 0xda, 0xe9, 0x38, 0x01};

struct Oid {
  Arc arc;
  size_t last;
};

constexpr Oid oid_of(size_t index) {
  constexpr Arc kNist{kNistArc, "2.16.840.1.101.3.4.3."};
  if (index < kSetCount) return {kNist, 20 + index};
  if (index < Algorithm::kFips205Count) return {kNist, 35 + index - kSetCount};
  if (index < Algorithm::kXmss) {
    return {{kDraftArc, "2.25.325697168010426912684430316774685586616.1."},
            1 + index - Algorithm::kFips205Count};
  }
  if (index == Algorithm::kHss) return {{kSmimeArc, "1.2.840.113549.1.9.16.3."}, 17};
  return {{kPkixArc, "1.3.6.1.5.5.7.6."}, 34 + index - Algorithm::kXmss};
}

constexpr auto kEncodedOids = [] {
  std::array<std::array<uint8_t, sizeof kDraftArc + 1>, Algorithm::kCount> all{};
  for (size_t index = 0; index < all.size(); ++index) {
    const Oid oid = oid_of(index);
    *std::copy(oid.arc.der.begin(), oid.arc.der.end(), all[index].begin()) =
        static_cast<uint8_t>(oid.last);
  }
  return all;
}();

void check_key_size(Algorithm algorithm, size_t size, size_t expected) {
  if (size == expected) return;
  throw Error(Reason::invalid_key, "the public key of " + algorithm.name() + " has " +
                                       std::to_string(expected) + " bytes, not " +
                                       std::to_string(size));
}

}  // namespace

Algorithm Algorithm::of(const TallSet& set) {
  if (set.scheme == Scheme::hss) return {kHss};
  if (set.scheme != Scheme::slh_dsa) return {set.scheme == Scheme::xmss ? kXmss : kXmssMt};
  return {kFips205Count + (set.family == Family::sha2 ? 0 : 3) + set.n / 8 - 2};
}

Scheme Algorithm::scheme() const {
  if (index < kXmss) return Scheme::slh_dsa;
  return index == kXmss ? Scheme::xmss : index == kXmssMt ? Scheme::xmss_mt : Scheme::hss;
}

HashId Algorithm::prehash_function() const {
  if (params().family == Family::sha2) return params().n == 16 ? HashId::sha256 : HashId::sha512;
  return params().n == 16 ? HashId::shake128 : HashId::shake256;
}

std::string Algorithm::tls_name() const {
  std::string name = "slhdsa_" + lowercase(short_name(params()));
  std::replace(name.begin(), name.end(), '-', '_');
  return name;
}

TallSet Algorithm::tall_set(std::span<const uint8_t> public_key) const {
  if (scheme() == Scheme::slh_dsa) {
    const TallSet& set = kDraftSets[index - kFips205Count];
    check_key_size(*this, public_key.size(), set.public_key_bytes());
    return set;
  }
  const KeySet named = set_of_public_key(scheme(), public_key);
  if (!named.set) throw Error(Reason::invalid_key, name() + ": " + named.problem);
  return *named.set;
}

void Algorithm::check_public_key(std::span<const uint8_t> public_key) const {
  if (tall()) {
    tall_set(public_key);
  } else {
    check_key_size(*this, public_key.size(), params().public_key_bytes());
  }
}

std::string Algorithm::name() const {
  if (index >= kXmss) return std::array{"XMSS", "XMSSMT", "HSS"}[index - kXmss];
  if (tall()) return kDraftSets[index - kFips205Count].name();
  const std::string pure = params().name;
  return prehash() ? pure + "-WITH-" + hash_name(prehash_function()) : pure;
}

std::string Algorithm::asn1_name() const {
  if (index == kHss) return "id-alg-hss-lms-hashsig";
  if (index >= kXmss) return "id-alg-" + lowercase(name()) + "-hashsig";
  return (prehash() ? "id-hash-" : "id-") + lowercase(name());
}

std::string Algorithm::dotted_oid() const {
  const Oid oid = oid_of(index);
  return oid.arc.dotted + std::to_string(oid.last);
}

std::span<const uint8_t> Algorithm::oid() const {
  return {kEncodedOids[index].data(), oid_of(index).arc.der.size() + 1};
}

const Algorithm::OlderOid* Algorithm::older_oid() const {
  static constexpr OlderOid kOlder[] = {
      {"id-alg-xmss", "0.4.0.127.0.15.1.1.13.0", {4, 0, 127, 0, 15, 1, 1, 13, 0}},
      {"id-alg-xmssmt", "0.4.0.127.0.15.1.1.14.0", {4, 0, 127, 0, 15, 1, 1, 14, 0}}};
  return index == kXmss || index == kXmssMt ? &kOlder[index - kXmss] : nullptr;
}

std::optional<Algorithm> find_algorithm(std::string_view name) {
  const std::string wanted = lowercase(name);
  for (Algorithm algorithm{0}; algorithm.index < Algorithm::kCount; ++algorithm.index) {
    if (wanted == lowercase(algorithm.name()) || wanted == algorithm.asn1_name() ||
        wanted == algorithm.dotted_oid()) {
      return algorithm;
    }
  }
  return std::nullopt;
}

std::optional<Algorithm> algorithm_with_oid(std::span<const uint8_t> oid) {
  for (Algorithm algorithm{0}; algorithm.index < Algorithm::kCount; ++algorithm.index) {
    const Algorithm::OlderOid* older = algorithm.older_oid();
    if (std::ranges::equal(oid, algorithm.oid()) ||
        (older != nullptr && std::ranges::equal(oid, older->der)))
      return algorithm;
  }
  return std::nullopt;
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
