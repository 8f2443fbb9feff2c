#include "cpu/tall/sets.h"

#include <algorithm>
#include <bit>

#include "cpu/tall/bytes.h"

namespace hashgrove {
namespace {

// LMS has the first four, and numbers its types in their order.
struct Hash {
  Family family;
  uint32_t n;
  uint32_t first_xmss, first_xmss_mt;
  bool shake128 = false;
};
constexpr Hash kHashes[] = {{Family::sha2, 32, 0x01, 0x01},  {Family::sha2, 24, 0x0d, 0x21},
                            {Family::shake, 32, 0x10, 0x29}, {Family::shake, 24, 0x13, 0x31},
                            {Family::sha2, 64, 0x04, 0x09},  {Family::shake, 32, 0x07, 0x11, true},
                            {Family::shake, 64, 0x0a, 0x19}};
constexpr uint32_t kApprovedHashes = 4;
constexpr uint32_t kXmssHeights[] = {10, 16, 20};
constexpr std::pair<uint32_t, uint32_t> kXmssMtShapes[] = {  // h and d
    {20, 2}, {20, 4}, {40, 2}, {40, 4}, {40, 8}, {60, 3}, {60, 6}, {60, 12}};
constexpr uint32_t kFirstLmsType = 5, kLmsHeights = 5, kFirstOtsType = 1, kOtsWidths = 4;

constexpr std::string_view kDraftPrefix = "SLH-DSA-";

uint32_t hash_position(const TallSet& set) {
  const auto is_its = [&](const Hash& hash) {
    return hash.family == set.family && hash.n == set.n && hash.shake128 == set.shake128;
  };
  return static_cast<uint32_t>(std::ranges::find_if(kHashes, is_its) - kHashes);
}

template <class Table, class Value>
uint32_t position(const Table& table, const Value& value) {
  return static_cast<uint32_t>(std::find(std::begin(table), std::end(table), value) - table);
}

std::optional<TallSet> xmss_set(Scheme scheme, uint32_t type) {
  const bool single = scheme == Scheme::xmss;
  for (const Hash& hash : kHashes) {
    const uint32_t place = type - (single ? hash.first_xmss : hash.first_xmss_mt);
    if (place >= (single ? std::size(kXmssHeights) : std::size(kXmssMtShapes))) continue;
    const auto [h, d] = single ? std::pair(kXmssHeights[place], 1U) : kXmssMtShapes[place];
    return TallSet{scheme, hash.family, hash.n, h / d, 4, d, 0, 0, hash.shake128};
  }
  return std::nullopt;
}

bool same_name(std::string_view a, std::string_view b) {
  const auto upper = [](char c) { return c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c; };
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [&](char x, char y) { return upper(x) == upper(y); });
}

KeySet named_set(Scheme scheme, tall::Bytes key) {
  if (key.size() < 12) return {{}, "it is too short"};
  const uint32_t first = tall::u32_at(key, 0);
  if (scheme != Scheme::hss) {
    const std::optional<TallSet> set = xmss_set(scheme, first);
    return {set, set ? nullptr : "its type is not one of RFC 8391's or SP 800-208's"};
  }
  if (first < 1 || first > kMaxHssLevels) return {{}, "an HSS key has 1 to 8 levels"};
  std::optional<TallSet> set = lms_set(tall::u32_at(key, 4), tall::u32_at(key, 8));
  if (!set) return {{}, "its LMS and LM-OTS types are not a pair of SP 800-208's"};
  set->layers = first;
  return {set};
}

}  // namespace

std::string TallSet::name() const {
  using std::to_string;
  const bool sha2 = family == Family::sha2;
  const std::string bits = to_string(8 * n);
  if (scheme == Scheme::slh_dsa) {
    return std::string(kDraftPrefix) + (sha2 ? "SHA2-" : "SHAKE-") + bits + "-24";
  }
  if (scheme == Scheme::hss) {
    const std::string hash = sha2 ? "SHA256" : "SHAKE";
    return "LMS_" + hash + "_M" + to_string(n) + "_H" + to_string(height) + "/LMOTS_" + hash +
           "_N" + to_string(n) + "_W" + to_string(lg_w);
  }
  const std::string tree = (sha2            ? "SHA2_"
                            : is_approved() ? "SHAKE256_"
                                            : "SHAKE_") +
                           to_string(height * layers);
  if (scheme == Scheme::xmss) return "XMSS-" + tree + "_" + bits;
  return "XMSSMT-" + tree + "/" + to_string(layers) + "_" + bits;
}

uint32_t TallSet::type() const {
  const uint32_t hash = hash_position(*this);
  switch (scheme) {
    case Scheme::xmss:
      return kHashes[hash].first_xmss + position(kXmssHeights, height);
    case Scheme::xmss_mt:
      return kHashes[hash].first_xmss_mt +
             position(kXmssMtShapes, std::pair(height * layers, layers));
    case Scheme::hss:
      return kFirstLmsType + kLmsHeights * hash + height / 5 - 1;
    default:
      return 0;
  }
}

uint32_t TallSet::ots_type() const {
  return kFirstOtsType + kOtsWidths * hash_position(*this) + std::countr_zero(lg_w);
}

// One for each digit of the message, and of the largest checksum.
uint32_t TallSet::chains() const {
  const uint32_t digits = 8 * n / lg_w;
  const auto checksum_bits = static_cast<uint32_t>(std::bit_width(digits * ((1U << lg_w) - 1)));
  return digits + (checksum_bits + lg_w - 1) / lg_w;
}

size_t TallSet::seed_bytes() const {
  return scheme == Scheme::hss ? n + kLmsIdentifierBytes : 3 * n;
}

size_t TallSet::public_key_bytes() const {
  if (scheme == Scheme::hss) return 12 + kLmsIdentifierBytes + n;
  return (scheme == Scheme::slh_dsa ? 0 : 4) + 2 * n;
}

size_t TallSet::signature_bytes() const {
  const size_t tree = size_t{chains() + height} * n;
  switch (scheme) {
    case Scheme::slh_dsa:
      return n + fors_trees * (fors_height + 1) * n + tree;
    case Scheme::xmss:
      return 4 + n + tree;
    case Scheme::xmss_mt:
      return (height * layers + 7) / 8 + n + layers * tree;
    default:
      constexpr size_t kLargestKey = 56, kLargestSignature = 9324;
      return 16 + n + tree + (layers - 1) * (kLargestKey + kLargestSignature);
  }
}

std::vector<TallSet> xmss_sets(Scheme scheme) {
  std::vector<TallSet> sets;
  for (uint32_t type = 1; const std::optional<TallSet> set = xmss_set(scheme, type); ++type)
    sets.push_back(*set);
  return sets;
}

std::vector<TallSet> tall_sets() {
  std::vector<TallSet> sets(std::begin(kDraftSets), std::end(kDraftSets));
  std::ranges::copy_if(xmss_sets(Scheme::xmss), std::back_inserter(sets), &TallSet::can_sign);
  for (const Hash& hash : std::span(kHashes).first(kApprovedHashes)) {
    for (uint32_t height = 5; height <= 5 * kLmsHeights; height += 5) {
      for (uint32_t lg_w = 1; lg_w <= 8; lg_w *= 2) {
        sets.push_back({Scheme::hss, hash.family, hash.n, height, lg_w});
      }
    }
  }
  return sets;
}

std::optional<TallSet> find_tall_set(std::string_view name) {
  for (const TallSet& set : tall_sets()) {
    const std::string full = set.name();
    if (same_name(name, full) ||
        (!set.stateful() && same_name(name, std::string_view(full).substr(kDraftPrefix.size())))) {
      return set;
    }
  }
  return std::nullopt;
}

std::optional<TallSet> lms_set(uint32_t type, uint32_t ots_type) {
  const uint32_t tree = type - kFirstLmsType;
  const uint32_t ots = ots_type - kFirstOtsType;
  const uint32_t hash = tree / kLmsHeights;
  if (hash >= kApprovedHashes || ots / kOtsWidths != hash) return std::nullopt;
  return TallSet{Scheme::hss, kHashes[hash].family, kHashes[hash].n, 5 * (tree % kLmsHeights + 1),
                 1U << ots % kOtsWidths};
}

KeySet set_of_public_key(Scheme scheme, std::span<const uint8_t> key) {
  const KeySet named = named_set(scheme, key);
  if (named.set && named.set->public_key_bytes() != key.size()) {
    return {{}, "its length is not that of its type"};
  }
  return named;
}

}  // namespace hashgrove
