#include "provider/keys/foreign_key.h"

#include <openssl/crypto.h>

#include "cpu/tall/bytes.h"
#include "provider/keys/fields.h"
#include "provider/keys/key_format.h"

namespace hashgrove {
namespace {

constexpr uint8_t kBotanLmsOid[] = {0x2b, 6, 1, 4, 1, 0x81, 0xc5, 0x2a, 1, 13};
constexpr uint8_t kBouncyCastleArc[] = {0x2b, 6, 1, 4, 1, 0x81, 0xb0, 0x1a, 2};
constexpr uint32_t kPyhsslmsMark = 0x11111111;
constexpr uint8_t kUnusedLevel = 0xff;

class ForeignReader : public FieldReader {
 public:
  ForeignReader(const char* maker, Bytes all)
      : FieldReader{all, Reason::invalid_key, ""},
        maker_(maker),
        subject_("this key of " + maker_ + " ") {
    subject = subject_.c_str();
  }
  ForeignReader(const ForeignReader&) = delete;
  ForeignReader& operator=(const ForeignReader&) = delete;

  [[noreturn]] void refuse(const std::string& problem, Reason why = Reason::invalid_key) const {
    throw Error(why, subject_ + problem);
  }
  [[noreturn]] void refuse_derivation(const std::string& whose) const {
    refuse("derives its one-time keys as " + whose + " does, and not as SP 800-208 does");
  }

  void one_level(uint64_t levels) const {
    if (levels < 1 || levels > kMaxHssLevels) damaged("its number of levels is not 1 to 8");
    if (levels > 1)
      refuse("has " + std::to_string(levels) + " levels, and only a key with one can be imported");
  }

  TallSet lms_types() {
    const auto type = static_cast<uint32_t>(number(4));
    const std::optional<TallSet> set = lms_set(type, static_cast<uint32_t>(number(4)));
    if (!set) damaged("its LMS and LM-OTS types are not a pair of SP 800-208's");
    return *set;
  }

  // The range is known by its end, so that a store refuses any later or earlier copy of the file.
  ForeignKey key(const TallSet& set, std::initializer_list<Bytes> seeds, uint64_t next,
                 std::optional<uint64_t> end = {}) const {
    finish();
    ForeignKey made{maker_, set, {}, {.next = next, .end = end.value_or(set.max_signatures())}};
    if (made.range.end > set.max_signatures() || next > set.max_signatures())
      damaged("its index lies past the end of its tree");
    if (made.range.left() == 0) refuse("is spent", Reason::key_spent);
    std::ranges::copy(std::string_view("foreign"), made.range.id.begin());
    tall::to_bytes(made.range.end, std::span(made.range.id).last(8));
    for (const Bytes part : seeds) made.seed.insert(made.seed.end(), part.begin(), part.end());
    return made;
  }

 private:
  const std::string maker_;
  const std::string subject_;
};

// The index (8), a byte for each of 8 levels, SEED and I. wolfSSL lets the byte overflow.
ForeignKey read_hash_sigs(Bytes file) {
  ForeignReader in("hash-sigs or wolfSSL", file);
  const uint64_t index = in.number(8);
  const Bytes levels = in.bytes(kMaxHssLevels);
  if (levels[0] == kUnusedLevel) in.refuse("is spent", Reason::key_spent);
  const auto unused = std::ranges::find(levels, kUnusedLevel);
  if (std::count(unused, levels.end(), kUnusedLevel) != levels.end() - unused)
    in.damaged("its list of levels has a gap");
  in.one_level(unused - levels.begin());
  for (const TallSet& set : tall_sets()) {
    if (set.scheme != Scheme::hss || ((set.type() << 4) + set.ots_type()) % 256 != levels[0])
      continue;
    if (in.rest.size() == set.n)
      in.refuse("is cut short, or is from a build of hash-sigs that derives SEED and I otherwise");
    return in.key(set, {in.bytes(set.seed_bytes())}, index);
  }
  in.damaged("its LMS and LM-OTS types are not a pair of SP 800-208's");
}

// The two types, SEED, I and the index (4). NXP's SPSDK saves no more than this.
ForeignKey read_pyhsslms_tree(ForeignReader& in) {
  const TallSet set = in.lms_types();
  const Bytes seed = in.bytes(set.seed_bytes());
  return in.key(set, {seed}, in.number(4));
}

// The levels (4), and a mark (4) and a length (4), or before 2.0 the signatures that are left (4).
ForeignKey read_pyhsslms(Bytes file) {
  ForeignReader in("pyhsslms", file);
  in.one_level(in.number(4));
  const uint64_t mark = in.number(4);
  if (mark == kPyhsslmsMark) {
    if (const uint64_t length = in.number(4); length < in.rest.size())
      in.damaged("unexpected data follows its fields");
  }
  ForeignKey key = read_pyhsslms_tree(in);
  if (mark != kPyhsslmsMark && mark != key.range.left()) in.damaged("its two counts differ");
  return key;
}

// The index (4), SK_SEED, SK_PRF, the root and PUB_SEED, and then nodes that we build ourselves.
ForeignKey read_wolfssl_xmss(Bytes file, const Key& public_key) {
  ForeignReader in("wolfSSL", file);
  const TallSet set = public_key.algorithm().tall_set(public_key.public_key());
  in.one_level(std::min(set.layers, kMaxHssLevels));
  const uint64_t index = in.number(4);
  if (index == UINT32_MAX) in.refuse("is spent", Reason::key_spent);
  const Bytes secrets = in.bytes(size_t{2} * set.n);
  const Bytes known = in.bytes(size_t{2} * set.n);
  if (!std::ranges::equal(known, public_key.public_key().subspan(4)))
    in.refuse("is not that of the public key", Reason::key_mismatch);
  in.rest = {};
  return in.key(set, {secrets, known.last(set.n)}, index);
}

// The levels (4), the index (8), the two types, SEED and I.
ForeignKey read_botan_lms(Bytes octets) {
  ForeignReader in("Botan", octets);
  in.one_level(in.number(4));
  const uint64_t index = in.number(8);
  const TallSet set = in.lms_types();
  return in.key(set, {in.bytes(set.seed_bytes())}, index);
}

// The public key, the index (4), SK_PRF, SK_SEED, and from Botan 3 a byte for the derivation.
ForeignKey read_botan_xmss(Bytes octets) {
  constexpr uint8_t kAsInSp800208 = 2;
  ForeignReader in("Botan", octets);
  const uint64_t type = FieldReader(in).number(4);
  const std::vector<TallSet> sets = xmss_sets(Scheme::xmss);
  const auto set = std::ranges::find(sets, type, &TallSet::type);
  if (set == sets.end()) in.damaged("its type is not one of RFC 8391's or SP 800-208's");
  const Bytes public_key = in.bytes(set->public_key_bytes());
  const uint64_t index = in.number(4);
  const Bytes prf = in.bytes(set->n);
  const Bytes secret = in.bytes(set->n);
  if (in.rest.empty() || in.number(1) != kAsInSp800208) in.refuse_derivation("Botan 2");
  ForeignKey key = in.key(*set, {secret, prf, public_key.last(set->n)}, index);
  key.public_key.assign(public_key.begin(), public_key.end());
  return key;
}

// The levels (4) and a version (4). An HSS key goes on with its levels (4), index (8), end (8) and
// whether it is a shard (1), and its tree's version (4). The tree has the two types, I, the index
// (4), its end (4), and SEED after its length (4).
ForeignKey read_bouncy_castle(const PrivateKeyFields& fields) {
  ForeignReader in("Bouncy Castle", without_wrapping(fields.private_key));
  const auto version = [&] {
    if (in.number(4) != 0) in.refuse("is damaged, or of a version that this release cannot read");
  };
  in.one_level(in.number(4));
  version();
  IndexRange outer{.end = UINT64_MAX};
  bool is_shard = false;
  if (FieldReader(in).number(4) == 1) {
    in.number(4);
    outer.next = in.number(8);
    outer.end = in.number(8);
    is_shard = in.number(1) != 0;
    version();
  }
  const TallSet set = in.lms_types();
  const Bytes identifier = in.bytes(kLmsIdentifierBytes);
  const uint64_t next = std::max(outer.next, in.number(4));
  const uint64_t end = std::min(outer.end, in.number(4));
  if (in.number(4) != set.n) in.refuse("has a seed of another length than RFC 8554's");
  ForeignKey key = in.key(set, {in.bytes(set.n), identifier}, next, end);
  if (is_shard) key.range.first = next;
  key.public_key = fields.public_key;
  return key;
}

bool is_ours(Bytes octets) {
  constexpr std::string_view kStart = "hashgrove ";
  return octets.size() >= kStart.size() &&
         CRYPTO_memcmp(octets.data(), kStart.data(), kStart.size()) == 0;
}

bool has_lms_types_at(Bytes file, size_t offset) {
  return file.size() >= offset + 8 &&
         lms_set(tall::u32_at(file, offset), tall::u32_at(file, offset + 4));
}

}  // namespace

std::optional<ForeignKey> foreign_key_in(Bytes der) {
  const Bytes oid = announced_oid(KeyPart::private_key, der);
  if (std::ranges::equal(oid, kBotanLmsOid))
    return read_botan_lms(parse_private_key_fields(der).private_key);
  if (!oid.empty() && std::ranges::equal(oid.first(oid.size() - 1), kBouncyCastleArc) &&
      (oid.back() == 2 || oid.back() == 3)) {
    ForeignReader("Bouncy Castle", {}).refuse_derivation("its XMSS");
  }
  const std::optional<Algorithm> algorithm = algorithm_with_oid(oid);
  if (!algorithm || algorithm->scheme() == Scheme::slh_dsa) return std::nullopt;
  const PrivateKeyFields fields = parse_private_key_fields(der);
  if (is_ours(fields.private_key)) return std::nullopt;
  if (algorithm->scheme() == Scheme::hss) return read_bouncy_castle(fields);
  if (algorithm->scheme() == Scheme::xmss)
    return read_botan_xmss(without_wrapping(fields.private_key));
  throw Error(Reason::invalid_key, "an XMSS^MT key has several levels, and cannot be imported");
}

// A spent key of hash-sigs or wolfSSL may start with ones.
bool is_raw_key(Bytes file) {
  return file.size() >= 4 && (file[0] == 0 || tall::u32_at(file, 0) == UINT32_MAX);
}

ForeignKey read_raw_foreign_key(Bytes file, const std::optional<Key>& public_key) {
  constexpr size_t kLongestOfHashSigs = 64, kShortestXmss = 100;
  if (file.size() >= kShortestXmss && public_key && public_key->algorithm().older_oid() != nullptr)
    return read_wolfssl_xmss(file, *public_key);
  if ((file.size() >= 8 && tall::u32_at(file, 4) == kPyhsslmsMark) || has_lms_types_at(file, 8))
    return read_pyhsslms(file);
  const auto is_public = [&](Scheme scheme) { return set_of_public_key(scheme, file).set; };
  if (has_lms_types_at(file, 0)) {
    ForeignReader in("pyhsslms", file);
    if (file.size() % 8 == 0) in.refuse("is cut short, or is a bare LMS public key");
    return read_pyhsslms_tree(in);
  }
  if (is_public(Scheme::hss) || is_public(Scheme::xmss))
    throw Error(Reason::not_a_private_key, "it is a public key");
  if (file.size() >= kShortestXmss) {
    throw Error(Reason::invalid_key,
                "it is of no known form; if it is an XMSS key of wolfSSL, which names no set, give "
                "its public key with --public");
  }
  if (file.size() > kLongestOfHashSigs && tall::u32_at(file, 0) != 0)
    throw Error(Reason::invalid_key, "it is damaged, or of no known form");
  return read_hash_sigs(file);
}

}  // namespace hashgrove
