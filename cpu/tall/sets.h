// The parameter sets whose keys are one tall tree: those of SP 800-230 (a draft), and XMSS and LMS
// as SP 800-208 profiles them. XMSS^MT, HSS with several levels, and the sets of RFC 8391 that
// SP 800-208 leaves out are only verified.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cpu/core/spec/params.h"

namespace hashgrove {

// LMS is HSS with one level.
enum class Scheme : uint8_t { slh_dsa, xmss, xmss_mt, hss };

inline constexpr uint32_t kMaxHssLevels = 8;
inline constexpr size_t kLmsIdentifierBytes = 16;
inline constexpr size_t kMaxTallSeedBytes = 96;
inline constexpr size_t kMaxTallN = 64;
inline constexpr size_t kMaxTallPublicKeyBytes = 4 + 2 * kMaxTallN;

struct TallSet {
  Scheme scheme;
  Family family;
  uint32_t n;
  uint32_t height;           // of one tree; in HSS, of the top one
  uint32_t lg_w;             // bits that one chain signs
  uint32_t layers = 1;       // XMSS^MT's d, or HSS's L
  uint32_t fors_height = 0;  // SP 800-230's a
  uint32_t fors_trees = 0;   // and k
  bool shake128 = false;     // in place of SHAKE256

  // SLH-DSA-SHA2-128-24, XMSS-SHA2_20_256 or LMS_SHA256_M24_H20/LMOTS_SHA256_N24_W4.
  std::string name() const;
  // The numbers that keys and signatures carry: the XMSS, XMSS^MT or LMS type, and LM-OTS's.
  uint32_t type() const;
  uint32_t ots_type() const;

  // False for the sets that only RFC 8391 has.
  bool is_approved() const { return n <= kMaxN && !shake128; }
  bool can_sign() const { return layers == 1 && is_approved(); }
  // Each index of a stateful key may sign once. An SP 800-230 key only counts its signatures.
  bool stateful() const { return scheme != Scheme::slh_dsa; }
  uint64_t max_signatures() const { return uint64_t{1} << (stateful() ? height : 24); }

  uint32_t chains() const;
  // SK.seed, SK.prf and PK.seed; SK_SEED, SK_PRF and PUB_SEED; or SEED and I.
  size_t seed_bytes() const;
  size_t public_key_bytes() const;
  // For HSS with several levels, whose key does not name the lower sets, the most there can be.
  size_t signature_bytes() const;

  bool operator==(const TallSet&) const = default;
};

struct TallKey {
  TallSet set;
  std::span<const uint8_t> seed;
  std::span<const uint8_t> public_key;
};

// In the order SHA2-128-24, -192-24, -256-24, and the same for SHAKE.
inline constexpr TallSet kDraftSets[] = {
    {Scheme::slh_dsa, Family::sha2, 16, 22, 2, 1, 24, 6},
    {Scheme::slh_dsa, Family::sha2, 24, 21, 3, 1, 25, 9},
    {Scheme::slh_dsa, Family::sha2, 32, 21, 2, 1, 25, 12},
    {Scheme::slh_dsa, Family::shake, 16, 22, 2, 1, 24, 6},
    {Scheme::slh_dsa, Family::shake, 24, 21, 3, 1, 25, 9},
    {Scheme::slh_dsa, Family::shake, 32, 21, 2, 1, 25, 12},
};

// The 98 sets that can sign: SP 800-230's, then XMSS's, then LMS's.
std::vector<TallSet> tall_sets();
// One of those, by its name in any case. SP 800-230's may lack the "SLH-DSA-".
std::optional<TallSet> find_tall_set(std::string_view name);

// XMSS or XMSS^MT, with those that are only verified.
std::vector<TallSet> xmss_sets(Scheme scheme);

// One level of HSS. Empty if a type is unknown, or if the two have different hashes.
std::optional<TallSet> lms_set(uint32_t type, uint32_t ots_type);

// The set that an XMSS, XMSS^MT or HSS public key names, or what is wrong with the key.
struct KeySet {
  std::optional<TallSet> set;
  const char* problem = nullptr;
};
KeySet set_of_public_key(Scheme scheme, std::span<const uint8_t> key);

}  // namespace hashgrove
